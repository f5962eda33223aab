package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/pair"
)

func pairRoutes() map[string]methods {
	const path = namespacePath + "/pair"
	return map[string]methods{
		path: {
			http.MethodGet: {handle: (*Server).getPair, id: "getPair", summary: "The namespace's side of its pair", gives: pair.Status{}},
			http.MethodPut: {
				handle: onPair((*Server).putPair), operator: true, id: "putPair", takes: pair.Spec{},
				summary: "Make the namespace one side of a pair, or renew the pair's secret and addresses",
			},
		},
		path + "/contact": {http.MethodGet: {
			handle: onPair((*Server).getContact), operator: true, id: "getPairContact", gives: cluster.Contact{},
			summary: "How a partner would reach the namespace",
		}},
		path + "/failover": {http.MethodPost: {
			handle: onPair((*Server).failOver), operator: true, id: "failOverPair", takes: pair.Failover{}, gives: pair.Outcome{},
			summary: "Make this side the primary",
		}},
		path + "/rejoin": {http.MethodPost: {
			handle: onPair((*Server).rejoin), operator: true, id: "rejoinPair", takes: pair.Rejoining{}, gives: pair.Rejoined{},
			summary: "Make a deposed side the secondary",
		}},
		path + "/break": {http.MethodPost: {
			handle: onPair((*Server).breakPair), operator: true, id: "breakPair", takes: Breaking{}, gives: Broken{},
			summary: "End the pair; both sides keep what they have",
		}},
	}
}

// Breaking asks for the end of a pair.
type Breaking struct {
	Force bool `json:"force,omitempty" doc:"End it here even if the other side does not answer."`
}

// Broken is the end of a pair.
type Broken struct {
	PartnerTold bool `json:"partner_told" doc:"If not, the pair must be broken there too."`
}

// pairPatience covers the calls to the other side that a request may make.
const pairPatience = 2 * time.Minute

// onPair lets the operator into the namespace.
func onPair(h handler) handler {
	return func(s *Server, r request) (_ any, err error) {
		if r.session, err = r.operator.In(r.PathValue("namespace")); err != nil {
			return nil, err
		}
		return h(s, r)
	}
}

// patiently lets a request outlast the usual time for an answer.
func (r request) patiently(patience time.Duration) (context.Context, context.CancelFunc) {
	_ = r.answer.SetWriteDeadline(time.Now().Add(patience + writeTimeout)) // It fails only if the client has left.
	return context.WithTimeout(r.Context(), patience)
}

func (s *Server) getPair(r request) (any, error) {
	return s.options.Pairs.Describe(r.Context(), r.session)
}

func (s *Server) getContact(r request) (any, error) { return s.options.Pairs.Contact(r.session) }

func (s *Server) putPair(r request) (any, error) {
	var body pair.Spec
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return nil, s.options.Pairs.Put(r.Context(), r.session, body)
}

func (s *Server) failOver(r request) (any, error) {
	var body pair.Failover
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	ctx, cancel := r.patiently(max(body.Patience(), pairPatience))
	defer cancel()
	return s.options.Pairs.FailOver(ctx, r.session, body)
}

func (s *Server) rejoin(r request) (any, error) {
	var body pair.Rejoining
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	ctx, cancel := r.patiently(pairPatience)
	defer cancel()
	return s.options.Pairs.Rejoin(ctx, r.session, body)
}

func (s *Server) breakPair(r request) (any, error) {
	var body Breaking
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	ctx, cancel := r.patiently(pairPatience)
	defer cancel()
	told, err := s.options.Pairs.Break(ctx, r.session, body.Force)
	return Broken{told}, err
}

// PartnerRoutes serve the other sides of pairs, and are no part of the admin API. They need only Gate, Pairs and Logger.
func PartnerRoutes(o Options) web.Routes {
	return web.Routes{"POST " + pair.Path: http.HandlerFunc((&Server{options: o}).answerPartner)}
}

func (s *Server) answerPartner(w http.ResponseWriter, r *http.Request) {
	in := request{Request: r, answer: http.NewResponseController(w)}
	var asked pair.Request
	var answer pair.Reply
	var err error
	if in.session, err = s.options.Gate.Login(r); err == nil && !in.session.Partner() {
		err = in.session.Refuse(errNoPartner)
	}
	if err == nil {
		err = decodeLeniently(r, &asked)
	}
	if err == nil {
		ctx, cancel := in.patiently(pair.MaxPause)
		defer cancel()
		answer, err = s.options.Pairs.Answer(ctx, in.session, asked)
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	reply(w, http.StatusOK, answer)
}

var errNoPartner = fmt.Errorf("%w: this path is for the other side of a pair", access.ErrClusterDenied)

// decodeLeniently lets a later release add fields.
func decodeLeniently(r *http.Request, into any) error {
	data, err := web.ReadJSON(r, maxBody)
	if err == nil && json.Unmarshal(data, into) != nil {
		return web.ErrBody
	}
	return err
}

// probePrimary tells DNS or a balancer whether clients of a host belong here.
func probePrimary(b *broker.Broker, ready func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		probe(func() error {
			if err := ready(); err != nil || b.IsPrimary(cmp.Or(r.URL.Query().Get("alias"), (&url.URL{Host: r.Host}).Hostname())) {
				return err
			}
			return cluster.ErrPassive
		})(w, r)
	}
}
