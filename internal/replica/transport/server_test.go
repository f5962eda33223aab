package transport

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestANewerProtocolIsRefusedByName(t *testing.T) {
	answer := httptest.NewRecorder()
	new(Network).serve(answer, httptest.NewRequest(http.MethodPost, "/2/beat", nil))
	err := DecodeError(answer.Body.Bytes())
	if !errors.Is(err, ErrOtherProtocol) || !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), `it speaks version 1, and the caller version "2"`) {
		t.Fatalf("got %v", err)
	}
}
