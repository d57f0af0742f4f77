package definitions

import (
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
)

// RabbitMQVersion is the release whose management API mqgate follows.
const RabbitMQVersion = "4.3.4"

// Product says what wrote a reply, in RabbitMQ's fields.
type Product struct {
	RabbitMQVersion string `json:"rabbitmq_version"`
	Name            string `json:"product_name"`
	Version         string `json:"product_version"`
}

// Mqgate describes this product at one of its versions.
func Mqgate(version string) Product {
	return Product{RabbitMQVersion: RabbitMQVersion, Name: "mqgate", Version: version}
}

// ClusterExport is the definitions of a whole broker. It and [VhostExport] are
// for encoding as JSON v2 does, which writes a nil list as [].
type ClusterExport struct {
	exportHeader
	ClusterName      string         `json:"original_cluster_name"`
	Users            []exportedUser `json:"users"`
	Vhosts           []VhostJSON    `json:"vhosts"`
	Permissions      []Permission   `json:"permissions"`
	TopicPermissions [0]struct{}    `json:"topic_permissions"`
	GlobalParameters [0]struct{}    `json:"global_parameters"`
	exportedTopology
}

// VhostExport is the definitions of one vhost. Its rows do not name the vhost.
type VhostExport struct {
	exportHeader
	VhostName   string        `json:"original_vhost_name"`
	Description string        `json:"description"`
	Metadata    vhostMetadata `json:"metadata"`
	exportedTopology
}

type exportHeader struct {
	RabbitVersion string `json:"rabbit_version"`
	Product
	Format string `json:"rabbitmq_definition_format"`
}

type exportedTopology struct {
	Parameters [0]struct{}     `json:"parameters"`
	Policies   [0]struct{}     `json:"policies"`
	Queues     []exportedQueue `json:"queues"`
	Exchanges  []ExchangeJSON  `json:"exchanges"`
	Bindings   []BindingJSON   `json:"bindings"`
}

// exportedUser has no place for a password or its hash.
type exportedUser struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

type exportedQueue struct {
	Name       string             `json:"name"`
	Vhost      string             `json:"vhost,omitzero"`
	Durable    bool               `json:"durable"`
	AutoDelete bool               `json:"auto_delete"`
	Arguments  topology.Arguments `json:"arguments"`
}

// VhostJSON is a vhost as exports and the API write it.
type VhostJSON struct {
	Name string `json:"name"`
	vhostMetadata
	Metadata vhostMetadata `json:"metadata"`
}

type vhostMetadata struct {
	Description      string             `json:"description"`
	Tags             []string           `json:"tags"`
	DefaultQueueType topology.QueueType `json:"default_queue_type"`
}

// NewVhostJSON shapes a vhost.
func NewVhostJSON(vhost *topology.Vhost) VhostJSON {
	metadata := vhostMetadata{Description: vhost.Description, Tags: vhost.Tags, DefaultQueueType: vhost.QueueType()}
	return VhostJSON{Name: vhost.Name, vhostMetadata: metadata, Metadata: metadata}
}

// ExchangeJSON is a [topology.Exchange] as exports and the API write it.
type ExchangeJSON struct {
	Vhost      string             `json:"vhost,omitzero"`
	Name       string             `json:"name"`
	Type       string             `json:"type"`
	Durable    bool               `json:"durable"`
	AutoDelete bool               `json:"auto_delete"`
	Internal   bool               `json:"internal"`
	Arguments  topology.Arguments `json:"arguments"`
}

// BindingJSON is a [topology.Binding] as exports and the API write it.
type BindingJSON struct {
	Vhost           string             `json:"vhost,omitzero"`
	Source          string             `json:"source"`
	Destination     string             `json:"destination"`
	DestinationType topology.Kind      `json:"destination_type"`
	RoutingKey      string             `json:"routing_key"`
	Arguments       topology.Arguments `json:"arguments"`
}

// ExportCluster shapes the chosen objects of a snapshot, with users and permissions.
func ExportCluster(product Product, snapshot *topology.Snapshot, chosen topology.Objects, users []*identity.User, permissions []Permission) *ClusterExport {
	export := &ClusterExport{
		exportHeader:     exportHeader{RabbitMQVersion, product, "cluster"},
		ClusterName:      snapshot.Cluster.Name,
		Permissions:      permissions,
		exportedTopology: exportTopology(snapshot, chosen, func(vhost string) string { return vhost }),
	}
	for _, user := range users {
		export.Users = append(export.Users, exportedUser{Name: user.Name, Tags: user.Tags})
	}
	for _, vhost := range chosen.Vhosts {
		export.Vhosts = append(export.Vhosts, NewVhostJSON(vhost))
	}
	return export
}

// ExportVhost shapes the chosen objects of a snapshot, which are all in one vhost.
func ExportVhost(product Product, snapshot *topology.Snapshot, chosen topology.Objects, vhost *topology.Vhost) *VhostExport {
	return &VhostExport{
		exportHeader:     exportHeader{RabbitMQVersion, product, "single_virtual_host"},
		VhostName:        vhost.Name,
		Description:      vhost.Description,
		Metadata:         NewVhostJSON(vhost).Metadata,
		exportedTopology: exportTopology(snapshot, chosen, func(string) string { return "" }),
	}
}

// exportTopology leaves out what cannot be declared: the broker's own objects,
// and queues that belong to a connection.
func exportTopology(snapshot *topology.Snapshot, chosen topology.Objects, vhostField func(string) string) (export exportedTopology) {
	declarable := func(q *topology.Queue) bool { return q != nil && !q.Exclusive && !topology.Reserved(q.Name) }
	for _, q := range chosen.Queues {
		if !declarable(q) {
			continue
		}
		arguments := q.Arguments
		if vhost := snapshot.Vhost(q.Vhost); vhost != nil && q.Type != "" && q.Type != vhost.QueueType() {
			arguments = arguments.WithQueueType(q.Type)
		}
		export.Queues = append(export.Queues, exportedQueue{q.Name, vhostField(q.Vhost), q.Durable, q.AutoDelete, arguments})
	}
	for _, e := range chosen.Exchanges {
		if row := ExchangeJSON(*e); !topology.Reserved(e.Name) {
			row.Vhost = vhostField(e.Vhost)
			export.Exchanges = append(export.Exchanges, row)
		}
	}
	for _, b := range chosen.Bindings {
		if b.Source == topology.DefaultExchange || b.DestinationType == topology.KindQueue && !declarable(snapshot.Queue(b.Vhost, b.Destination)) {
			continue
		}
		row := BindingJSON(*b)
		row.Vhost = vhostField(b.Vhost)
		export.Bindings = append(export.Bindings, row)
	}
	return export
}
