package proxy

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

func TestRepliesOfAnySizePassWholeOnOneConnection(t *testing.T) {
	body := make([]byte, 3*len(copyBuffer{}))
	rand.NewChaCha8([32]byte{}).Read(body)
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		query := req.URL.Query()
		w.Header().Set("X-Padding", strings.Repeat("x", must(strconv.Atoi(query.Get("padding")))))
		if query.Get("declared") == "true" {
			w.Header().Set("Content-Length", query.Get("size"))
		} else {
			flush(w, "")
		}
		w.Write(body[:must(strconv.Atoi(query.Get("size")))])
	}))
	conn := r.dial("")
	for _, declared := range []bool{true, false} {
		for _, size := range []int{0, 1, 15, 16, 4096, len(copyBuffer{}) - headroom, len(body)} {
			// The header's length crosses the room that a piece has for it.
			for _, padding := range []int{1, headroom - 160, headroom - 130, headroom - 100, headroom, 3 * headroom} {
				path := fmt.Sprintf("/blob?declared=%v&size=%d&padding=%d", declared, size, padding)
				io.WriteString(conn, rawPost(path, "{}"))
				resp, got := conn.reply()
				if !bytes.Equal([]byte(got), body[:size]) || len(resp.Header.Get("X-Padding")) != padding {
					t.Fatalf("%s: %d bytes, and the header %v", path, len(got), resp.Header)
				}
			}
		}
	}
}

func TestAResetIsNotTakenForTheEndOfAReplyWithoutALength(t *testing.T) {
	received := make(chan struct{})
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\na")
		<-received
		conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}))
	resp := must(r.send("/blob", "{}"))
	defer resp.Body.Close()
	io.ReadFull(resp.Body, make([]byte, 1))
	close(received)
	if _, err := io.ReadAll(resp.Body); err == nil {
		t.Error("the client saw a clean end")
	}
}
