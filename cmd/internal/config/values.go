package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Path names a file. In the settings file, a relative one starts from there.
type Path string

// A Share runs from 0 to 1.
type Share float64

// UnmarshalText checks the range.
func (s *Share) UnmarshalText(text []byte) error {
	share, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return fmt.Errorf("%q is not a share from 0 to 1, like 0.1 for a tenth", text)
	}
	*s = Share(share)
	return nil
}

// An Address is a host and port to listen on, or [Off].
type Address string

// Off is the Address that turns the UI's listener off.
const Off Address = "off"

// UnmarshalText checks the form.
func (a *Address) UnmarshalText(text []byte) error {
	*a = Address(text)
	if strings.EqualFold(string(text), string(Off)) {
		*a = Off
		return nil
	}
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not a host and port, like 127.0.0.1:8484", text)
	}
	return nil
}

// A URL is an http or https address. It is nil if unset.
type URL struct{ *url.URL }

// UnmarshalText does not quote text in its error, as it may hold a password.
func (u *URL) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		u.URL = nil
		return nil
	}
	parsed, err := url.Parse(string(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("needs a scheme and host, like http://127.0.0.1:8000")
	}
	u.URL = parsed
	return nil
}

// A Network is an address or a CIDR range.
type Network struct{ netip.Prefix }

// UnmarshalText reads an address as a range of one.
func (n *Network) UnmarshalText(text []byte) (err error) {
	if addr, notAddr := netip.ParseAddr(string(text)); notAddr == nil {
		n.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		return nil
	}
	n.Prefix, err = netip.ParsePrefix(string(text))
	if err != nil {
		return fmt.Errorf("%q is not an address or range, like 192.0.2.7 or 192.0.2.0/24", text)
	}
	return nil
}

// A Size is a number of bytes.
type Size int64

// UnmarshalText reads sizes such as "256 MiB".
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64/32 {
		return fmt.Errorf("%q is not a size, like 256MiB or 1GB", text)
	}
	*s = Size(n)
	return nil
}

// A Memory is the size of a cache in bytes, which 0 turns off.
type Memory int64

// UnmarshalText reads sizes such as "16 MiB".
func (m *Memory) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n != 0 && n < 64<<10 || n > 16<<30 {
		return fmt.Errorf("%q is not a size from 64KiB to 16GiB, like 16MiB, or 0 to turn this off", text)
	}
	*m = Memory(n)
	return nil
}
