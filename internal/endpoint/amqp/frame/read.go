package frame

import (
	"fmt"
	"math"
	"time"

	"caudal/internal/event/amqptype"
)

// numbers reads a frame's numeric fields, and keeps the first fault.
type numbers struct {
	frame *Frame
	err   error
}

// or takes any integer that fits a uint, since clients are loose about widths.
func (n *numbers) or(field int, fallback uint32) uint32 {
	if n.frame.Fields[field].Kind() == amqptype.Null {
		return fallback
	}
	return n.required(field)
}

func (n *numbers) required(field int) uint32 {
	value, ok := n.frame.Fields[field].Int()
	if (!ok || value < 0 || value > math.MaxUint32) && n.err == nil {
		n.err = fmt.Errorf("%w: field %d of performative 0x%02x is not a uint", ErrMalformed, field, n.frame.Code)
	}
	return uint32(value)
}

// Open is what a peer asks of a connection.
type Open struct {
	MaxFrameSize uint32
	IdleTimeout  time.Duration // 0: none
	Hostname     string        // only read
}

// Open reads the frame as an open.
func (f *Frame) Open() (Open, error) {
	n := numbers{frame: f}
	o := Open{n.or(2, math.MaxUint32), time.Duration(n.or(4, 0)) * time.Millisecond, f.Fields[1].Text()}
	return o, n.err
}

// Begin is where a peer's side of a session starts.
type Begin struct {
	NextOutgoingID, IncomingWindow uint32
}

// Begin reads the frame as a begin.
func (f *Frame) Begin() (Begin, error) {
	n := numbers{frame: f}
	b := Begin{n.required(1), n.required(2)}
	return b, n.err
}

// Attach is one end's statement of a link.
type Attach struct {
	Name   string
	Handle uint32
	// Receiver is the role of the end that sent the frame.
	Receiver                 bool
	SenderMode, ReceiverMode uint8
	Source, Target           Terminus
	InitialDeliveryCount     uint32
	MaxMessageSize           uint64 // 0: no limit
	Offered, Desired         amqptype.Value
	Properties               amqptype.Value
}

// Terminus is a link's source or target.
type Terminus struct {
	Address string
	Filter  amqptype.Value // of a source
}

// Attach reads the frame as an attach.
func (f *Frame) Attach() (Attach, error) {
	const mixed, first = 2, 0
	n := numbers{frame: f}
	var source, target [8]amqptype.Value
	_, list := f.Fields[5].Described()
	list.Fields(source[:])
	_, list = f.Fields[6].Described()
	list.Fields(target[:])
	a := Attach{
		Name: f.Fields[0].Text(), Handle: n.required(1), Receiver: f.Fields[2].Bool(),
		SenderMode: uint8(n.or(3, mixed)), ReceiverMode: uint8(n.or(4, first)),
		Source: Terminus{source[0].Text(), source[7]}, Target: Terminus{Address: target[0].Text()},
		InitialDeliveryCount: n.or(9, 0), MaxMessageSize: f.Fields[10].Uint(),
		Offered: f.Fields[11], Desired: f.Fields[12], Properties: f.Fields[13],
	}
	return a, n.err
}

// Flow is the state of a session's windows and, with ForLink, of one link's credit.
type Flow struct {
	NextIncomingID, IncomingWindow, NextOutgoingID uint32

	ForLink                       bool
	Handle, DeliveryCount, Credit uint32
	Drain, Echo                   bool
}

// Flow reads the frame as a flow. An id or count that the peer has yet to learn
// is 0, which is where a server's own start.
func (f *Frame) Flow() (Flow, error) {
	n := numbers{frame: f}
	flow := Flow{
		NextIncomingID: n.or(0, 0), IncomingWindow: n.required(1), NextOutgoingID: n.or(2, 0),
		ForLink: f.Fields[4].Kind() != amqptype.Null, Handle: n.or(4, 0), DeliveryCount: n.or(5, 0), Credit: n.or(6, 0),
		Drain: f.Fields[8].Bool(), Echo: f.Fields[9].Bool(),
	}
	return flow, n.err
}

// Transfer carries part of a message. Only a delivery's first frame need have its id and format.
type Transfer struct {
	Handle, DeliveryID, Format uint32
	Settled, More, Aborted     bool
}

// Transfer reads the frame as a transfer.
func (f *Frame) Transfer() (Transfer, error) {
	n := numbers{frame: f}
	t := Transfer{n.required(0), n.or(1, 0), n.or(3, 0), f.Fields[4].Bool(), f.Fields[5].Bool(), f.Fields[9].Bool()}
	return t, n.err
}

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
}

// Detach reads the frame as a detach.
func (f *Frame) Detach() (Detach, error) {
	n := numbers{frame: f}
	d := Detach{n.required(0), f.Fields[1].Bool()}
	return d, n.err
}
