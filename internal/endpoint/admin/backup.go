package admin

import (
	"net/http"
	"time"

	"caudal/internal/service/backup"
)

// BackupPath gives the operator an archive.
const BackupPath = ClusterPath + "/backup"

// backupPatience is how long a client may take no bytes. Retention waits for it meanwhile.
const backupPatience = 5 * time.Minute

const octetStream = "application/octet-stream"

// download is a handler's result that writes bytes in place of JSON.
type download func(http.ResponseWriter)

func backupRoutes() map[string]methods {
	return map[string]methods{
		BackupPath: {http.MethodPost: {
			handle: (*Server).backUp, operator: true, id: "backUp", gives: download(nil),
			summary: "Stream the whole cluster as it is at one instant; only an archive that verifies is complete",
		}},
	}
}

func (s *Server) backUp(r request) (any, error) {
	cut, err := r.operator.Cut(r.Context())
	if err != nil {
		return nil, err
	}
	return download(func(w http.ResponseWriter) {
		defer cut.Close()
		w.Header().Set("Content-Type", octetStream)
		w.Header().Set("Cache-Control", "no-store")
		if err := backup.Write(patientWriter{w}, cut, s.options.Node.Version); err != nil {
			s.options.Logger.Warn("a backup has not finished", "error", err)
			// A client that verifies nothing must not take it for whole.
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}), nil
}

// patientWriter gives each write a deadline of its own.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupPatience)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}
