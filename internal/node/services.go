package node

import (
	"maps"

	"caudal/internal/endpoint/web"
	"caudal/internal/memory"
	"caudal/internal/service/capture"
	"caudal/internal/service/connect"
	"caudal/internal/service/mirror"
	"caudal/internal/service/monitor"
	"caudal/internal/service/pair"
	"caudal/internal/service/schema"
)

// services are built on the broker.
type services struct {
	gate   *web.Gate
	budget *memory.Budget // for requests in flight
	// routes share the HTTP ports with the admin API and Event Hubs' own paths.
	routes web.Routes

	schemas *schema.Service
	capture *capture.Service
	connect *connect.Service
	mirrors *mirror.Service
	pairs   *pair.Service
	monitor *monitor.Service
}

// openServices opens each service after those that it uses.
func (n *Node) openServices() error {
	n.gate = &web.Gate{Broker: n.broker, Hosts: n.ownHosts()}
	n.budget, n.routes = memory.NewBudget(n.config.Memory/3), web.Routes{}
	n.openSchemas()
	n.openCapture()
	n.openConnect()
	n.openMirrors()
	n.openPairs()
	n.openMetrics()
	n.openARM()
	n.openBridge()
	n.openConsole()
	n.broker.Serve()
	return nil
}

func (n *Node) mount(routes web.Routes) { maps.Copy(n.routes, routes) }

// Routes are the services' paths on the HTTP ports.
func (n *Node) Routes() web.Routes { return n.routes }
