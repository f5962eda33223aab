package admin

import (
	"net/http"

	"caudal/internal/endpoint/web"
)

// Failure is the body of every error.
type Failure struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	var failure Failure
	var status int
	status, failure.Error.Code = web.Classify(w.Header(), err)
	failure.Error.Message = err.Error()
	if status == http.StatusInternalServerError {
		s.options.Logger.Error("an admin request failed", "route", r.Pattern, "error", err)
	}
	reply(w, status, failure)
}

func reply(w http.ResponseWriter, status int, body any) {
	web.Reply(w, status, "application/json", body)
}

// decode reads the request's body, which is one JSON object with no unknown field.
func (r request) decode(into any) error { return web.Decode(r.Request, maxBody, into) }
