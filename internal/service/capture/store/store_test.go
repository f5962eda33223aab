package store

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stage(t *testing.T, s Store, name, content string) Upload {
	u, err := s.Create(t.Context(), name)
	must(t, err)
	_, err = u.Write([]byte(content))
	must(t, errors.Join(err, u.Stage()))
	return u
}

func TestFolderPublishesOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lake")
	stale := filepath.Join(dir, partialFolder, "left-by-a-crash")
	must(t, errors.Join(os.MkdirAll(filepath.Dir(stale), 0o700), os.WriteFile(stale, nil, 0o600), os.Chtimes(stale, time.Time{}, time.Now().Add(-2*abandonedAfter))))
	s := Folder(dir)
	first, second := stage(t, s, "a/b.avro", "first"), stage(t, s, "a/b.avro", "second")
	for file, err := range s.List(t.Context()) {
		t.Errorf("before it is published, there is %v, %v", file, err)
	}
	must(t, first.Publish())
	if err := second.Publish(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the second file got %v", err)
	}
	first.Close()
	second.Close()
	content, _ := os.ReadFile(dir + "/a/b.avro")
	if left, _ := os.ReadDir(filepath.Dir(stale)); string(content) != "first" || len(left) > 0 {
		t.Errorf("the file holds %q, and %v are left", content, left)
	}

	outside := t.TempDir()
	must(t, os.Symlink(outside, dir+"/link"))
	escape := stage(t, s, "link/c.avro", "x")
	defer escape.Close()
	if err := escape.Publish(); err == nil {
		t.Error("a link led out of the folder")
	}
}

func TestFolderThatIsAwayLacksNoFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "unmounted")
	if _, err := newFolder(dir, false).Size(t.Context(), "a.avro"); err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"azure+https://acct.dfs.core.windows.net/?auth=identity":                 "https://acct.blob.core.windows.net acct  []",
		" azure+http://127.0.0.1:1/acct/box/a/../b/?secret-env=K\r\n":            "http://127.0.0.1:1/acct acct box/b []",
		"s3+https://h/bucket/p?key-id=I&secret-file=F&namespace=A,b&namespace=*": "https://h I bucket/p [a b *]",
		"":                                    "it is empty",
		"https://h/bucket":                    "want a folder's path",
		"s3+https://h?auth=identity":          "no bucket",
		"s3+https://h/b":                      "needs one of secret-file",
		"s3+https://h/b?secret-env=K":         "needs key-id",
		"s3+https://h/b?auth=sas":             "auth must be",
		"s3+https://id:hunter2@h/b":           "not in the URL",
		"azure+https://a.b/c?sig=hunter2":     `the option "sig"`,
		"azure+http://localhost?secret-env=K": "no storage account",
		"/lake?region=x":                      `the option "region"`,
	} {
		l, err := Parse(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(l.endpoint, " ", l.keyID, " ", l.Path, " ", l.Namespaces)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestErrorsQuoteNoSignature(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("sig") != "hunter2" {
			t.Errorf("the request is %s", r.URL)
		}
		if strings.HasSuffix(r.URL.Path, "dropped") {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, r.URL.String(), http.StatusForbidden)
	}))
	defer server.Close()
	secret := filepath.Join(t.TempDir(), "sas")
	must(t, os.WriteFile(secret, []byte("\uFEFF?sv=1&sig=hunter2\r\n"), 0o600))
	l, err := Parse("azure+" + server.URL + "/acct/box?auth=sas&secret-file=" + secret)
	must(t, err)
	s, err := l.Open()
	must(t, err)
	for _, name := range []string{"refused", "dropped"} {
		if _, err := s.Size(t.Context(), name); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
