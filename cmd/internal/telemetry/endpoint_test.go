package telemetry

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"tacho/store/record"
)

// firstBytes takes a port on loopback, and gives what is first sent to it. The
// test is skipped if a real collector has the port.
func firstBytes(t *testing.T, port string) <-chan string {
	received := make(chan string, 2)
	for _, host := range []string{"127.0.0.1", "::1"} {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
		if err != nil && host == "::1" && !errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			t.Skip("the default port is taken:", err)
		}
		t.Cleanup(func() { listener.Close() })
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			start := make([]byte, 16)
			n, _ := io.ReadFull(conn, start)
			received <- string(start[:n])
		}()
	}
	return received
}

func TestTheDefaultEndpointsAreNotTLS(t *testing.T) {
	const tlsHandshake = "\x16\x03"
	for _, c := range []struct{ protocol, insecure, port, want string }{
		{protocol: "", port: "4318", want: "POST /v1/traces"},
		{protocol: "grpc", port: "4317", want: "PRI * HTTP/2.0"},
		{protocol: "grpc", insecure: "false", port: "4317", want: tlsHandshake},
	} {
		t.Run(c.protocol+c.insecure, func(t *testing.T) {
			received := firstBytes(t, c.port)
			for name, value := range map[string]string{
				"OTEL_TRACES_EXPORTER":               "otlp",
				"OTEL_BSP_SCHEDULE_DELAY":            "1",
				"OTEL_BSP_EXPORT_TIMEOUT":            "500",
				"OTEL_EXPORTER_OTLP_ENDPOINT":        "",
				"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "",
				"OTEL_EXPORTER_OTLP_PROTOCOL":        c.protocol,
				"OTEL_EXPORTER_OTLP_INSECURE":        c.insecure,
			} {
				t.Setenv(name, value)
			}
			spans, err := NewSpans("test", nil, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			defer spans.Close()
			for giveUp := time.After(time.Minute); ; {
				spans.Request(&record.Request{StartedAt: time.Now()}, "", "")
				select {
				case got := <-received:
					if !strings.HasPrefix(got, c.want) {
						t.Errorf("the collector got %q, want %q", got, c.want)
					}
					return
				case <-time.After(time.Second):
				case <-giveUp:
					t.Fatal("nothing reached the default port")
				}
			}
		})
	}
}
