package record

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Person reduces Claude Code's user id to its installation's, or each session would
// be a person. Gateways copy that id into other fields and headers.
//
// It is {"device_id":"…","account_uuid":"…","session_id":"…"}, and in earlier releases
// user_DEVICE_account_UUID_session_UUID.
func Person(user string) string {
	if strings.HasPrefix(user, "{") {
		return cmp.Or(gjson.Get(user, "device_id").Str, user)
	}
	rest, prefixed := strings.CutPrefix(user, "user_")
	device, rest, _ := strings.Cut(rest, "_account_")
	if prefixed && strings.Contains(rest, "_session_") {
		return device
	}
	return user
}
