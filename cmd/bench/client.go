package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A client is one connection. It is plainer than http.Client, so that it leaves
// the machine's cores to what is measured.
type client struct {
	net.Conn
	replies *bufio.Reader
	to      *contender
}

func (c *contender) dial() (*client, error) {
	conn, err := net.Dial("tcp", c.addr)
	return &client{Conn: conn, replies: bufio.NewReader(conn), to: c}, err
}

// request spells one of about 1 KB. script is for proxytest.
func request(prefix, script string, stream bool) []byte {
	body := fmt.Sprintf(`{"model":"sim","stream":%v,"max_tokens":4000,`+
		`"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"%s %s"}]}`,
		stream, strings.Repeat("x", 850), script)
	return fmt.Appendf(nil, "POST %s/v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"+
		"User-Agent: bench/1\r\nAuthorization: Bearer key\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", prefix, len(body), body)
}

// small draws a reply of about 1 KB.
func small() []byte { return request("", "say 140", false) }

func (c *client) begin(request []byte) (*http.Response, error) {
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", resp.StatusCode)
	}
	c.to.sent.Add(1)
	return resp, err
}

func (c *client) do(request []byte) error {
	resp, err := c.begin(request)
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	return err
}

// hammer repeats a request from several clients, each at least once, for a time.
// It returns how many were answered.
func (c *contender) hammer(clients int, length time.Duration, request []byte) (float64, error) {
	before, end := c.sent.Load(), time.Now().Add(length)
	var group errgroup.Group
	for i := range clients {
		group.Go(func() error {
			// Streams that started together would deliver their chunks in cheap bursts.
			time.Sleep(pace * time.Duration(i) / time.Duration(clients))
			conn, err := c.dial()
			if err != nil {
				return err
			}
			defer conn.Close()
			for err = conn.do(request); err == nil && time.Now().Before(end); {
				err = conn.do(request)
			}
			return err
		})
	}
	err := group.Wait()
	return float64(c.sent.Load() - before), err
}
