package admin

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caudal/internal/endpoint/web"
)

// armPaths are the patterns of Azure Resource Manager's routes, in segments. It ignores
// letter case, and its clients spell the fixed words differently from version to version.
type armPaths [][]string

func findARMPaths(routes web.Routes) (paths armPaths) {
	for pattern := range routes {
		if _, path, _ := strings.Cut(pattern, " "); strings.HasPrefix(path, "/subscriptions/") {
			paths = append(paths, strings.Split(path, "/"))
		}
	}
	return paths
}

// respell returns the request with its fixed words as a route has them, or nil if that changes nothing.
func (paths armPaths) respell(r *http.Request) *http.Request {
	given := strings.Split(r.URL.EscapedPath(), "/")
	isName := func(segment string) bool { return strings.HasPrefix(segment, "{") }
	at := slices.IndexFunc(paths, func(path []string) bool {
		return slices.EqualFunc(path, given, func(want, got string) bool { return isName(want) || strings.EqualFold(want, got) })
	})
	if at < 0 {
		return nil
	}
	for i, segment := range paths[at] {
		if !isName(segment) {
			given[i] = segment
		}
	}
	spelt := r.Clone(r.Context())
	spelt.URL.RawPath = strings.Join(given, "/")
	spelt.URL.Path, _ = url.PathUnescape(spelt.URL.RawPath) // It was escaped just now.
	if spelt.URL.Path == r.URL.Path {
		return nil
	}
	return spelt
}
