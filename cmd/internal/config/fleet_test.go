package config

import (
	"strings"
	"testing"
)

func TestAFleetsSettingsAreCheckedAndNeverQuoted(t *testing.T) {
	for variable, want := range map[string]string{
		"TACHO_HASH_KEY=CANARY":                         "openssl rand -hex 32",
		"TACHO_HASH_KEY=" + strings.Repeat("CANARY", 9): "openssl rand -hex 32",
		"TACHO_CENTRAL=u:CANARY@db/tacho":               "like postgres://",
		"TACHO_HOST_NAME=a@b":                           "like gpu-1",
	} {
		_, err := Load(nil, []string{variable})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
	const key = "3f9a1c07be52d8464e0b7a91c5d3f268"
	if c, err := Load(nil, []string{"TACHO_HASH_KEY=" + key + "\n"}); err != nil || c.HashKey != key {
		t.Errorf("a good key gives %v", err)
	}
}
