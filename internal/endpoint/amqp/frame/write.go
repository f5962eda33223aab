package frame

import (
	"math"

	"caudal/internal/event/amqptype"
)

// The descriptors of what performatives hold.
const (
	descriptorError    = 0x1d
	descriptorAccepted = 0x24
	descriptorRejected = 0x25
	descriptorSource   = 0x28
	descriptorTarget   = 0x29
)

// Window is what this end states for both windows of a session. Link credit and
// the socket limit a peer instead. Some peers add to it in 32 signed bits.
const Window = 1 << 30

// Error is why a delivery, link, session or connection failed.
type Error struct {
	Condition, Description string
}

func (e *Error) Error() string { return e.Description }

func appendError(e amqptype.Encoder, err *Error) amqptype.Encoder {
	if err == nil {
		return e.Null()
	}
	e, fields := e.Descriptor(descriptorError).List()
	return e.Symbol(err.Condition).String(err.Description).Null().End(fields, 3)
}

// Append appends an open that takes channels up to channelMax.
func (o Open) Append(e amqptype.Encoder, container string, channelMax uint16, properties amqptype.Value) amqptype.Encoder {
	e, b := Start(e, 0, CodeOpen)
	e = e.String(container).Null().Uint(o.MaxFrameSize).Ushort(channelMax).Uint(uint32(o.IdleTimeout.Milliseconds()))
	return b.Finish(e.Nulls(4).Value(properties), 10, 0)
}

// AppendBegin answers a begin, on the channel that the peer chose.
func AppendBegin(e amqptype.Encoder, channel uint16) amqptype.Encoder {
	e, b := Start(e, channel, CodeBegin)
	return b.Finish(e.Ushort(channel).Uint(0).Uint(Window).Uint(Window).Uint(math.MaxInt32).Nulls(3), 8, 0)
}

// Append appends the attach. One that is refused has neither source nor target (section 2.6.3).
func (a *Attach) Append(e amqptype.Encoder, channel uint16, refused bool) amqptype.Encoder {
	e, b := Start(e, channel, CodeAttach)
	e = e.String(a.Name).Uint(a.Handle).Bool(a.Receiver).Ubyte(a.SenderMode).Ubyte(a.ReceiverMode)
	var list amqptype.Compound
	if refused {
		e = e.Nulls(2)
	} else {
		e, list = e.Descriptor(descriptorSource).List()
		e = a.Source.appendAddress(e).Nulls(6).Value(a.Source.Filter).Nulls(3).End(list, 11)
		e, list = e.Descriptor(descriptorTarget).List()
		e = a.Target.appendAddress(e).Nulls(6).End(list, 7)
	}
	e = e.Nulls(2).Uint(a.InitialDeliveryCount)
	if a.MaxMessageSize > 0 {
		e = e.Ulong(a.MaxMessageSize)
	} else {
		e = e.Null()
	}
	e = e.Value(a.Offered).Value(a.Desired)
	if a.Properties == nil {
		e, list = e.Map() // The Python SDK needs one.
		e = e.End(list, 0)
	}
	return b.Finish(append(e, a.Properties...), 14, 0)
}

func (t Terminus) appendAddress(e amqptype.Encoder) amqptype.Encoder {
	if t.Address == "" {
		return e.Null()
	}
	return e.String(t.Address)
}

// Append appends the flow.
func (f Flow) Append(e amqptype.Encoder, channel uint16) amqptype.Encoder {
	e, b := Start(e, channel, CodeFlow)
	e = e.Uint(f.NextIncomingID).Uint(f.IncomingWindow).Uint(f.NextOutgoingID).Uint(Window)
	if f.ForLink {
		e = e.Uint(f.Handle).Uint(f.DeliveryCount).Uint(f.Credit).Uint(0)
	} else {
		e = e.Nulls(4)
	}
	return b.Finish(e.Bool(f.Drain).Bool(f.Echo).Null(), 11, 0)
}

// TransferOverhead is the length of a transfer frame without its payload.
const TransferOverhead = 48

// Append appends TransferOverhead bytes, which payload more must follow.
func (t Transfer) Append(e amqptype.Encoder, channel uint16, payload int) amqptype.Encoder {
	// Settled deliveries may share a tag, and the Python SDK remembers each tag that it has seen.
	var tag [4]byte
	e, b := Start(e, channel, CodeTransfer)
	e = e.Uint(t.Handle).Uint(t.DeliveryID).Binary(tag[:]).Uint(t.Format).Bool(t.Settled).Bool(t.More)
	return b.Finish(e.Nulls(2).Bool(false).Bool(t.Aborted).Bool(false), 11, payload)
}

// AppendDisposition settles a delivery that the peer sent: accepted, or else rejected with err.
func AppendDisposition(e amqptype.Encoder, channel uint16, id uint32, err *Error) amqptype.Encoder {
	e, b := Start(e, channel, CodeDisposition)
	e = e.Bool(true).Uint(id).Uint(id).Bool(true)
	var state amqptype.Compound
	if err == nil {
		e, state = e.Descriptor(descriptorAccepted).List()
		e = e.End(state, 0)
	} else {
		e, state = e.Descriptor(descriptorRejected).List()
		e = appendError(e, err).End(state, 1)
	}
	return b.Finish(e.Bool(false), 6, 0)
}

// Append appends the detach, with an error unless that is nil.
func (d Detach) Append(e amqptype.Encoder, channel uint16, err *Error) amqptype.Encoder {
	e, b := Start(e, channel, CodeDetach)
	return b.Finish(appendError(e.Uint(d.Handle).Bool(d.Closed), err), 3, 0)
}

// AppendEnd ends a session.
func AppendEnd(e amqptype.Encoder, channel uint16) amqptype.Encoder {
	e, b := Start(e, channel, CodeEnd)
	return b.Finish(e.Null(), 1, 0)
}

// AppendClose closes the connection, with an error unless that is nil.
func AppendClose(e amqptype.Encoder, err *Error) amqptype.Encoder {
	e, b := Start(e, 0, CodeClose)
	return b.Finish(appendError(e, err), 1, 0)
}

// AppendMechanisms offers ways to authenticate.
func AppendMechanisms(e amqptype.Encoder, names ...string) amqptype.Encoder {
	e, b := Start(e, 0, CodeMechanisms)
	return b.Finish(e.Symbols(names...), 1, 0)
}

// AppendChallenge asks for the response that a sasl-init left out.
func AppendChallenge(e amqptype.Encoder) amqptype.Encoder {
	e, b := Start(e, 0, CodeChallenge)
	return b.Finish(e.Binary(nil), 1, 0)
}

// The outcomes of SASL.
const (
	SASLOK        = 0
	SASLRefused   = 1
	SASLTemporary = 4
)

// AppendOutcome ends the SASL exchange.
func AppendOutcome(e amqptype.Encoder, outcome uint8) amqptype.Encoder {
	e, b := Start(e, 0, CodeOutcome)
	return b.Finish(e.Ubyte(outcome).Null(), 2, 0)
}
