package admin

import (
	"net/http"

	"caudal/internal/service/capture"
)

func captureRoutes() map[string]methods {
	return map[string]methods{topicPath + "/capture": {http.MethodGet: {
		handle: (*Server).getCapture, summary: "Show how far each partition is captured, and the last error", gives: capture.Report{},
	}}}
}

func (s *Server) getCapture(r request) (any, error) {
	return s.options.Capture.Report(r.Context(), r.session, r.PathValue("topic"))
}
