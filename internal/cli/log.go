package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/internal/allowance"
)

// SayOutages calls say when requests begin to wait for Redis, and then twice a minute. Each of those waits is too short to get a line otherwise.
func SayOutages(say func(line string)) ingester.Option {
	var mu sync.Mutex
	var said time.Time
	return ingester.WithObserver(func(_ context.Context, e ingester.Event) {
		if !strings.HasPrefix(e.Reason, allowance.ReasonShared) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if time.Since(said) >= 30*time.Second {
			said = time.Now()
			say(e.Endpoint + ": waiting, as " + e.Reason)
		}
	})
}

// Logging is -v.
func Logging() ingester.Option {
	return ingester.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})))
}
