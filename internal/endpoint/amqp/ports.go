package amqp

import (
	"fmt"
	"io"

	"caudal/internal/endpoint/amqp/frame"
	"caudal/internal/event/amqptype"
)

// Ports are a node's other ports, with TLS or without it as the AMQP port is. 0 is none.
//
// A connection string names only the AMQP port, since the Java SDK refuses any
// key of Caudal's own. So the server's open frame tells the command line the rest.
type Ports struct{ Kafka, HTTP uint16 }

const kafkaPortProperty, httpPortProperty = "caudal:kafka-port", "caudal:http-port"

func (p Ports) properties() amqptype.Value {
	e, entries := amqptype.Encoder(nil).Map()
	return amqptype.Value(e.Symbol(kafkaPortProperty).Ushort(p.Kafka).Symbol(httpPortProperty).Ushort(p.HTTP).End(entries, 4))
}

// AskPorts opens AMQP on a new connection, which the caller then closes.
func AskPorts(conn io.ReadWriter) (Ports, error) {
	hello := frame.Open{MaxFrameSize: frame.MaxSize}.Append(amqptype.Encoder(frame.AMQPHeader), "caudal", 0, nil)
	if _, err := conn.Write(hello); err != nil {
		return Ports{}, err
	}
	var header [len(frame.AMQPHeader)]byte
	var f frame.Frame
	_, err := io.ReadFull(conn, header[:])
	if err == nil {
		err = f.Read(conn)
	}
	if err != nil {
		return Ports{}, fmt.Errorf("it does not answer as Caudal's AMQP port does: %w", err)
	}
	properties := f.Fields[9]
	return Ports{uint16(properties.Get(kafkaPortProperty).Uint()), uint16(properties.Get(httpPortProperty).Uint())}, nil
}
