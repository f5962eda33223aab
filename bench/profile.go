package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"caudal/internal/load"
)

// profile keeps up the load for as long as the server records. It has a round
// of its own, since recording costs CPU.
func (c *contest) profile(ctx context.Context, l *lane, name string, limit load.Limit) error {
	seconds := int(math.Ceil(c.round.Seconds()))
	limit.Time = time.Duration(seconds) * time.Second
	if l.name != caudalName {
		name += "-" + strings.NewReplacer(" ", "-", ",", "", "/", "-").Replace(l.name)
	}
	var saved atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer saved.Store(true)
		return download(ctx, fmt.Sprintf("%s?seconds=%d", l.server.profileURL, seconds), filepath.Join(c.profileDir, name+".prof"))
	})
	group.Go(func() error {
		for limit.Time > 0 && !saved.Load() {
			result, err := l.run(ctx, limit)
			if err != nil {
				return err
			}
			limit.Time -= result.Elapsed
		}
		return nil
	})
	return group.Wait()
}

func download(ctx context.Context, url, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := call(http.DefaultClient, request, &body); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, body.Bytes(), 0o644)
}
