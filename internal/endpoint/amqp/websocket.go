package amqp

import (
	"context"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"caudal/internal/broker"
)

// WebSocketPath is where Azure's SDKs look for AMQP over WebSockets.
const WebSocketPath = "/$servicebus/websocket"

// origin says how far a connection may lean on --dev, since any web page can
// open a WebSocket to a developer's node.
type origin uint8

const (
	trusted     origin = iota
	needsToken         // it may not be anonymous
	needsSecret        // nor may it use the emulator's well-known key, or the browser's certificate
)

// webSocket remembers how its HTTP request arrived.
type webSocket struct {
	net.Conn
	door broker.Door
}

// WebSocket returns the handler for WebSocketPath. own reports why a request
// cannot be taken to come from the node's own host and origin, or nil.
func (s *Server) WebSocket(own func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The handshake is a GET, and the connection that it opens can write.
		asWrite := r.Clone(r.Context())
		asWrite.Method = http.MethodPost
		from := trusted
		if own(asWrite) != nil {
			from = needsToken
			if r.Header.Get("Origin") != "" {
				from = needsSecret
			}
		}
		// A page with a real token is welcome from any origin, as on Azure.
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"amqp", "AMQPWSB10"}, InsecureSkipVerify: true})
		if err != nil {
			return // Accept has answered.
		}
		// CloseNow waits for the library's goroutines.
		drop := func() error { go ws.CloseNow(); return nil } //nolint:errcheck // the connection is given up
		stream := webSocket{websocket.NetConn(context.Background(), ws, websocket.MessageBinary), s.Broker.Door(r.RemoteAddr, r.TLS).Naming(r.Host)}
		s.serve(transport{socket: stream, drop: drop, origin: from})
	}
}
