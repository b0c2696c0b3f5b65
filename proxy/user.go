package proxy

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// identifyUser writes the person that the headers name into rec.
func (p *Proxy) identifyUser(rec *record.Request, h fields) {
	if rec.User = record.Name(h.get("X-Tacho-User")); rec.User != "" {
		return
	}
	rec.User = p.storedUser(cmp.Or(
		h.get(http.CanonicalHeaderKey(p.opts.UserHeader)),
		openWebUIUser(h),
		h.get("X-Litellm-User_api_key_end_user_id"),
	))
}

// identifyByBody writes the person that the body names into rec, if the headers named none.
func (p *Proxy) identifyByBody(rec *record.Request, h fields, request *measure.Request) {
	if rec.User != "" {
		return
	}
	// The owner of a LiteLLM key comes last, as a service may use one key for many people.
	rec.User = p.storedUser(cmp.Or(
		request.User,
		h.get("X-Litellm-User_api_key_user_email"),
		h.get("X-Litellm-User_api_key_user_id"),
	))
}

// storedUser returns what is kept of a user that tacho was not told about by name.
func (p *Proxy) storedUser(sent string) string {
	person := record.Person(sent)
	switch {
	case person == "":
		return ""
	case p.opts.UserNames:
		return record.Name(person)
	}
	return record.HashUser(person, p.opts.Sink.Hash)
}

// openWebUIUser prefers the e-mail address, which is as unique as the id, and is what an
// operator knows.
func openWebUIUser(h fields) string {
	if user := cmp.Or(h.get("X-Openwebui-User-Email"), h.get("X-Openwebui-User-Id")); user != "" {
		return user
	}
	if token := h.get("X-Openwebui-User-Jwt"); token != "" {
		return userOfToken(token)
	}
	name := h.get("X-Openwebui-User-Name")
	if unescaped, err := url.PathUnescape(name); err == nil {
		return unescaped
	}
	return name
}

// userOfToken reads the JWT that Open WebUI sends in place of its other headers once it has
// a secret to sign with. The signature is not checked: any client may name any user.
func userOfToken(token string) string {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	claims, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	return cmp.Or(gjson.GetBytes(claims, "email").Str, gjson.GetBytes(claims, "sub").Str)
}
