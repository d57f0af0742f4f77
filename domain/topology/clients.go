package topology

import "net/netip"

// Connection is a client's connection to a broker.
type Connection struct {
	Name  string
	User  string
	Vhost string
	// Address is the client's, and zero if the broker does not tell it.
	Address netip.Addr
}

// Consumer is a subscription to a queue.
type Consumer struct {
	// Connection is the name of the connection that it runs on.
	Connection string
	Vhost      string
	Queue      string
}
