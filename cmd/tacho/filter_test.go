package main

import "testing"

func TestFiltersTakePartsOfNames(t *testing.T) {
	u := newUser(t)
	request := func(id, client, upstream string) string {
		return line(id, `"client":"`+client+`","model":"Qwen3-8B","upstream":"`+upstream+`"`)
	}
	u.write("in", request("1", "OpenCode 10.0.0.1", "gpu1")+
		request("2", "openwebui", "gpu1")+request("3", "openwebui", "gpu2"))
	u.do("import in")
	// This says where to forward to, and is no filter.
	u.env = append(u.env, "TACHO_UPSTREAM=http://127.0.0.1:1")
	for _, c := range []struct {
		flags []string
		want  int
	}{
		{want: 3},
		{flags: []string{"--client", " opencode "}, want: 1},
		{flags: []string{"--model", "qwen"}, want: 3},
		{flags: []string{"--upstream", "gpu1"}, want: 2},
		{flags: []string{"--upstream", "U2", "--client", "web"}, want: 1},
		{flags: []string{"--client", "nobody"}},
	} {
		counted := u.report(append(c.flags, "--from", "2026-01-01")...).Get("totals.requests").Int()
		if exported := len(u.records(c.flags...)); exported != c.want || counted != int64(c.want) {
			t.Errorf("%q: counted %d and exported %d, want %d", c.flags, counted, exported, c.want)
		}
	}
	for _, command := range []string{"report --from 2026-01-01", "export"} {
		u.fails(command+" --client open", 2, "--client", `"OpenCode 10.0.0.1"`, `"openwebui"`)
		u.fails(command+" --upstream gpu", 2, "--upstream", `"gpu1", "gpu2"`)
	}
	u.fails("export --client nobody", 0, `"openwebui"`)
	contains(t, u.do("report --from 2026-01-01 --client nobody"), `"nobody"`, `"openwebui"`)
}
