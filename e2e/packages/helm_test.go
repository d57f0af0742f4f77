//go:build real

package packages

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/mqgate/mqgate/internal/testgate"
)

const chart = "deploy/helm/mqgate"

// manifest is what the tests read of a ConfigMap or a StatefulSet.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct{ Template struct{ Spec pod } }
}

type pod struct {
	Containers []struct {
		Env    []struct{ Name, Value string }
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		ConfigMap struct {
			Name  string
			Items []struct{ Key, Path string }
		} `yaml:"configMap"`
		Secret struct {
			Name string `yaml:"secretName"`
		}
	}
}

// checkRendered lays out a pod's volumes in a folder, and runs `mqgate check` on them.
func checkRendered(t *testing.T, secrets map[string]testgate.Files, values ...string) string {
	t.Helper()
	root, dir := testgate.Root(t), t.TempDir()
	run(t, root, append([]string{"helm", "lint", "--strict", chart}, values...)...)
	var server pod
	configMaps := map[string]testgate.Files{}
	for documents := yaml.NewDecoder(strings.NewReader(run(t, root, append([]string{"helm", "template", "prod", chart}, values...)...))); ; {
		var m manifest
		err := documents.Decode(&m)
		if errors.Is(err, io.EOF) {
			break
		}
		testgate.Check(t, err)
		switch m.Kind {
		case "ConfigMap":
			configMaps[m.Metadata.Name] = m.Data
		case "StatefulSet":
			server = m.Spec.Template.Spec
		}
	}
	container, mounts := server.Containers[0], map[string]string{}
	for _, mount := range container.Mounts {
		mounts[mount.Name] = filepath.Join(dir, mount.Path)
	}
	for _, volume := range server.Volumes {
		files := configMaps[volume.ConfigMap.Name]
		if volume.Secret.Name != "" {
			files = secrets[volume.Secret.Name]
		}
		for _, item := range volume.ConfigMap.Items {
			write(t, filepath.Join(mounts[volume.Name], item.Path), files[item.Key])
		}
		for name, content := range files {
			if len(volume.ConfigMap.Items) == 0 {
				write(t, filepath.Join(mounts[volume.Name], name), content)
			}
		}
	}
	return run(t, dir, container.Env[0].Name+"="+filepath.Join(dir, container.Env[0].Value), testgate.Binary(t), "check", "--json")
}

func TestTheChartsDefaultsPassCheck(t *testing.T) {
	t.Parallel()
	checkRendered(t, nil, "--set", "image.repository=mqgate")
}

func TestTheManualsValuesPassCheck(t *testing.T) {
	t.Parallel()
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, testgate.Root(t), "docs/install.md"))[1]
	policy := map[string]string{}
	for path, content := range testgate.Policy(t) {
		policy[strings.TrimPrefix(path, "policies/")] = content
	}
	policy["grants.csv"] += "p, key:ingest, tenant:acme, queue:*.audit, write, deny\n"
	files, err := json.Marshal(policy)
	testgate.Check(t, err)
	values := filepath.Join(t.TempDir(), "values.yaml")
	write(t, values, example+"management: {enabled: true}\npolicyFiles: "+string(files))

	certificate := testgate.NewCA(t).Issue("mqgate")
	var result struct {
		Tenants int
		Admins  int `json:"admin_users"`
		Policy  struct {
			GrantLines int `json:"grant_lines"`
		}
	}
	testgate.Check(t, json.Unmarshal([]byte(checkRendered(t, map[string]testgate.Files{
		"mqgate-tls": {"tls.crt": certificate.Cert, "tls.key": certificate.Key},
		"mqgate": {
			"postgres-url": "postgres://mqgate@127.0.0.1/mqgate", "valkey-url": "redis://127.0.0.1", "root-password": "a password", "queen-token": "a-token",
			"tenants.toml": "[[tenants]]\nname = \"acme\"\nid = \"3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11\"\nplan = \"pro\"\n",
		},
	}, "--values", values)), &result))
	if result.Tenants != 1 || result.Admins != 1 || result.Policy.GrantLines != 3 {
		t.Errorf("%+v", result)
	}
}

func TestTheChartRefusesUnsafeValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicas=2":              "need cluster.enabled",
		"cluster.enabled=true":    "needs secretName",
		"management.enabled=true": "needs tls.secretName",
	} {
		out, err := command(t, testgate.Root(t), "helm", "template", chart, "--set", "image.repository=mqgate,"+values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%s", values, err, out)
		}
	}
}
