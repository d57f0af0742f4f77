// Command standin runs the stand-in for Queen MQ until it is interrupted.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/mqgate/mqgate/internal/standin"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:6632", "address to listen on")
	flag.Parse()

	broker, err := standin.Start(*listen)
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()
	log.Printf("a stand-in for Queen MQ listens on %s and keeps its messages in memory", broker.URL)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}
