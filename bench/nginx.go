package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/engine/input"
)

// fixedInput is the start of a JSON input, with what is the same for all requests to a route.
func fixedInput(route input.Route, effects input.Effects) string {
	return fmt.Sprintf(`{"surface":"gateway","operator_enabled":false,"vhost":"","routing_key":"","route":%s,"effects":%s`, asJSON(route), asJSON(effects))
}

// startOPA runs an OPA server on the peers' policy, with a log of its decisions.
func (s *session) startOPA(files map[string]string) (*contender, error) {
	dir, err := s.rig.Folder("opa", files)
	if err != nil {
		return nil, err
	}
	address := rig.FreeAddress()
	process, err := s.rig.Start(rig.ServerCore, dir, address, "env", "GOGC=400", "opa", "run", "--server", "--addr", address,
		"--skip-version-check", "--log-level", "error", "--optimize-store-for-read-speed", "--set", "decision_logs.console=true", "policy")
	return &contender{name: "OPA", address: address, processes: []*rig.Process{process}}, err
}

// startNginx runs nginx asking an OPA server. nginx looks the key up in a map
// and builds the input, and all connections are kept alive.
func (s *session) startNginx(w *world, upstream *broker, files map[string]string) (*contender, error) {
	opa, err := s.startOPA(files)
	if err != nil {
		return nil, err
	}
	var keys, locations strings.Builder
	for _, k := range w.keys {
		fmt.Fprintf(&keys, "\"Bearer %s\" '%s';\n", k.secret, strings.Trim(asJSON(k.forPeers()), "{}")+"}")
	}
	for i, r := range peerRoutes {
		document := fixedInput(r.route, r.effects) + `,$caller,"client_ip":"$remote_addr"`
		if r.action != "" {
			document += `,"action":"` + r.action + `","resource":{"kind":"queue","name":"$http_x_queue","permitted":true}`
		}
		fmt.Fprintf(&locations, nginxLocation, r.prefix, i, document+"}")
	}
	address := rig.FreeAddress()
	dir, err := s.rig.Folder("nginx", map[string]string{
		"nginx.conf": fmt.Sprintf(nginxConf, nginxUser(), keys.String(), upstream.address, opa.address, address, locations.String()),
	})
	if err != nil {
		return nil, err
	}
	process, err := s.rig.Start(rig.ServerCore, dir, address, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	return &contender{name: "nginx+OPA", address: address, processes: append(opa.processes, process)}, err
}

// nginxUser keeps an nginx started by root from looking for the group "nobody", which not every system has.
func nginxUser() string {
	if os.Geteuid() == 0 {
		return "user root;"
	}
	return ""
}

const nginxConf = `
daemon off;
%s
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	keepalive_requests 1000000000;
	map_hash_max_size 262144;
	map_hash_bucket_size 256;
	map $http_authorization $caller {
		default "";
		%s
	}
	upstream broker { server %s; keepalive 256; keepalive_requests 1000000000; }
	upstream opa { server %s; keepalive 256; keepalive_requests 1000000000; }
	server {
		listen %s;
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		if ($caller = "") { return 401; }
		location @refused { return 403; }
		%s
	}
}
`

// OPA's v0 API answers 404 for an undefined rule, which is the only refusal that nginx can see.
const nginxLocation = `
		location %[1]s { auth_request /decide%[2]d; proxy_pass http://broker; }
		location = /decide%[2]d {
			internal;
			proxy_method POST;
			proxy_pass_request_headers off;
			proxy_set_body '%[3]s';
			proxy_pass http://opa/v0/data/peer/allow;
			proxy_intercept_errors on;
			error_page 404 = @refused;
		}
`
