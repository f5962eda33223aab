package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/service/mirror"
)

// MaxPromotionWait leaves a promotion time to answer within writeTimeout.
const MaxPromotionWait = 15 * time.Second

func mirrorRoutes() map[string]methods {
	const all, one = namespacePath + "/mirrors", namespacePath + "/mirrors/{mirror}"
	return map[string]methods{
		all: {
			http.MethodGet: {handle: (*Server).listMirrors, id: "listMirrors", summary: "The mirrors and their lag", gives: Mirrors{}},
			http.MethodPost: {
				handle: (*Server).createMirror, id: "createMirror", takes: mirror.Spec{}, gives: mirror.Report{},
				summary: "Begin to copy another cluster's topics and group offsets, at the same offsets",
			},
		},
		one: {
			http.MethodGet: {handle: (*Server).getMirror, id: "getMirror", summary: "A mirror, with each partition's lag and problems", gives: mirror.Report{}},
			http.MethodPatch: {
				handle: unowned((*Server).updateMirror), id: "updateMirror", summary: "Change a mirror", takes: mirror.Change{}, gives: mirror.Report{},
			},
			http.MethodDelete: {
				handle: unowned((*Server).deleteMirror), id: "deleteMirror", summary: "Delete a mirror that has been promoted",
				query: map[string]string{"with_topics": "With true, one that has not been, and its topics."},
			},
		},
		one + "/pause":  {http.MethodPost: {handle: unowned((*Server).pauseMirror), id: "pauseMirror", summary: "Stop copying", gives: mirror.Report{}}},
		one + "/resume": {http.MethodPost: {handle: unowned((*Server).resumeMirror), id: "resumeMirror", summary: "Go on copying", gives: mirror.Report{}}},
		one + "/promote": {http.MethodPost: {
			handle: unowned((*Server).promoteMirror), id: "promoteMirror", takes: Promotion{}, bodyOptional: true, gives: mirror.Report{},
			summary: "Catch up with the source, stop copying for good, and open the topics to producers. 409 means that it has not caught up yet",
		}},
	}
}

// Mirrors is a list of them.
type Mirrors struct {
	Mirrors []mirror.Report `json:"mirrors"`
}

// Promotion says how a mirror ends.
type Promotion struct {
	Force  bool  `json:"force,omitempty" doc:"Do not ask the source. What has not been copied is left behind."`
	WaitMs int64 `json:"wait_ms,omitempty" doc:"How long to wait for the mirror to catch up. The default and the most is 15000."`
}

// unowned keeps users from changing a mirror that a pair manages.
func unowned(handle handler) handler {
	return func(s *Server, r request) (any, error) {
		if err := s.options.Mirrors.CheckUnowned(r.Context(), r.session, r.PathValue("mirror")); err != nil {
			return nil, err
		}
		return handle(s, r)
	}
}

func (s *Server) listMirrors(r request) (any, error) {
	reports, err := s.options.Mirrors.List(r.Context(), r.session)
	return Mirrors{reports}, err
}

func (s *Server) createMirror(r request) (any, error) {
	var spec mirror.Spec
	if err := r.decode(&spec); err != nil {
		return nil, err
	}
	return s.options.Mirrors.Create(r.Context(), r.session, spec)
}

func (s *Server) getMirror(r request) (any, error) {
	return s.options.Mirrors.Describe(r.Context(), r.session, r.PathValue("mirror"))
}

func (s *Server) updateMirror(r request) (any, error) {
	var change mirror.Change
	if err := r.decode(&change); err != nil {
		return nil, err
	}
	return s.options.Mirrors.Update(r.Context(), r.session, r.PathValue("mirror"), change)
}

func (s *Server) deleteMirror(r request) (any, error) {
	withTopics := r.URL.Query().Get("with_topics")
	if withTopics != "" && withTopics != "true" && withTopics != "false" {
		return nil, fmt.Errorf("%w: with_topics must be true or false", cluster.ErrInvalid)
	}
	return nil, s.options.Mirrors.Delete(r.Context(), r.session, r.PathValue("mirror"), withTopics == "true")
}

func (s *Server) pauseMirror(r request) (any, error) {
	return s.options.Mirrors.Pause(r.Context(), r.session, r.PathValue("mirror"))
}

func (s *Server) resumeMirror(r request) (any, error) {
	return s.options.Mirrors.Resume(r.Context(), r.session, r.PathValue("mirror"))
}

func (s *Server) promoteMirror(r request) (any, error) {
	var body Promotion
	if r.ContentLength != 0 {
		if err := r.decode(&body); err != nil {
			return nil, err
		}
	}
	if body.WaitMs < 0 || body.WaitMs > MaxPromotionWait.Milliseconds() {
		return nil, fmt.Errorf("%w: wait_ms must be from 0 to %d", cluster.ErrInvalid, MaxPromotionWait.Milliseconds())
	}
	ctx, cancel := context.WithTimeout(r.Context(), cmp.Or(time.Duration(body.WaitMs)*time.Millisecond, MaxPromotionWait))
	defer cancel()
	return s.options.Mirrors.Promote(ctx, r.session, r.PathValue("mirror"), body.Force)
}
