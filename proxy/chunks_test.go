package proxy

import "testing"

func TestJoinChunks(t *testing.T) {
	for _, c := range []struct {
		arrived, data, rest string
		ordinary            bool
	}{
		{arrived: "", ordinary: true},
		{arrived: "2\r\nab\r\n", data: "ab", ordinary: true},
		{arrived: "1\r\na\r\nA\r\n0\r\n\r\n0\r\n\r\n\r\n1", data: "a0\r\n\r\n0\r\n\r\n", rest: "1", ordinary: true},
		{arrived: "1\r\na\r\n03\r\nbc", data: "a", rest: "03\r\nbc", ordinary: true},
		{arrived: "1\r\na\r\n0\r\n\r\n", data: "a", rest: "0\r\n\r\n"},
		{arrived: "2\r\nab", rest: "2\r\nab"},
		{arrived: "2\r\nabc\r\n", rest: "2\r\nabc\r\n"},
		{arrived: "2;name=value\r\nab\r\n", rest: "2;name=value\r\nab\r\n"},
		{arrived: "2\nab\r\n", rest: "2\nab\r\n"},
		{arrived: "+2\r\nab\r\n", rest: "+2\r\nab\r\n"},
		{arrived: "ffffffffffffffff\r\n", rest: "ffffffffffffffff\r\n"},
	} {
		data, rest, ordinary := joinChunks([]byte(c.arrived))
		if string(data) != c.data || string(rest) != c.rest || ordinary != c.ordinary {
			t.Errorf("%q: %q, %q, %v; want %q, %q, %v", c.arrived, data, rest, ordinary, c.data, c.rest, c.ordinary)
		}
	}
}
