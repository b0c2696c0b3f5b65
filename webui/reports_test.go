package webui

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"testing"
)

func TestAnAbandonedReportStopsAndLetsTheNextOneStart(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	started, stopped := make(chan struct{}), make(chan struct{})
	defer Start(ln, Options{AllowsHost: func(string) bool { return true }, Log: slog.New(slog.DiscardHandler),
		Open: func(ctx context.Context) (Source, func(), error) {
			started <- struct{}{}
			<-ctx.Done()
			stopped <- struct{}{}
			return nil, nil, ctx.Err()
		}}).Stop()
	for range 2 {
		ctx, leave := context.WithCancel(t.Context())
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+ln.Addr().String()+"/api/report", nil)
		go http.DefaultClient.Do(req)
		<-started
		leave()
		<-stopped
	}
}
