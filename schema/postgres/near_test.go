package postgres

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// spurts gives so many bytes in each read.
type spurts struct {
	net.Conn
	sizes []int
}

func (s *spurts) Read(p []byte) (int, error) {
	n := min(len(p), s.sizes[0])
	s.sizes = s.sizes[1:]
	return n, nil
}

func TestANearConnectionNapsOnlyWhenABacklogIsDrained(t *testing.T) {
	const few, full, most = 100, nearWindowBytes, longestNap
	flood := append(slices.Repeat([]int{full}, napBytes/full+1), few)
	for name, c := range map[string]struct {
		sizes []int
		// behind is the number of reads that a flow is expected for.
		behind int
		want   []time.Duration
	}{
		"fresh changes":    {sizes: []int{few, few, few}},
		"a slow reader":    {sizes: []int{full, full, full}, behind: 3},
		"a backlog":        {sizes: []int{few, full, few, full}, behind: 4, want: []time.Duration{most, most}},
		"caught up":        {sizes: []int{few, few, few, few}, behind: 2, want: []time.Duration{most}},
		"a fast source":    {sizes: slices.Repeat(flood, 6), behind: 100, want: []time.Duration{most / 2, most / 4, most / 8, shortestNap, shortestNap}},
		"that slows again": {sizes: slices.Concat(flood, flood, []int{few, few, few}), behind: 100, want: []time.Duration{most / 2, most / 4, most / 2, most}},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn, room := newNearConn(&spurts{sizes: c.sizes}), make([]byte, gulpBytes)
			expect := Expecter(conn)
			var naps []time.Duration
			for i, size := range c.sizes {
				if i < c.behind {
					expect()
				}
				began := time.Now()
				if n, err := conn.Read(room); n != size || err != nil {
					t.Fatalf("%s: read %d of %d bytes: %v", name, n, size, err)
				}
				if nap := time.Since(began); nap > 0 {
					naps = append(naps, nap)
				}
			}
			if !slices.Equal(naps, c.want) {
				t.Errorf("%s: naps of %v, want %v", name, naps, c.want)
			}
		})
	}
}

func TestOnlyTCPOverLoopbackIsNear(t *testing.T) {
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": t.TempDir() + "/s"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := dialNear(new(net.Dialer).DialContext)(t.Context(), network, listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if _, near := conn.(*nearConn); near != (network == "tcp" && runtime.GOOS == "linux") {
			t.Errorf("over %s it is a %T", network, conn)
		}
		_, _ = conn.Close(), listener.Close()
	}
}

func TestADistantServerKeepsItsWindow(t *testing.T) {
	for ip, want := range map[string]bool{"127.0.0.2": true, "::1": true, "192.0.2.1": false, "2001:db8::1": false} {
		if got := isLoopback(&net.TCPAddr{IP: net.ParseIP(ip)}); got != want {
			t.Errorf("%s is near: %t", ip, got)
		}
	}
}

func TestAFlowUnderTLSArrivesWholeAndIsKnownAsNear(t *testing.T) {
	const messages = 20_000
	message := bytes.Repeat([]byte("0123456789"), 20)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range messages {
			_, _ = w.Write(message)
			w.(http.Flusher).Flush()
		}
	}))
	defer server.Close()
	raw, err := dialNear(new(net.Dialer).DialContext)(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn := tls.Client(raw, &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "127.0.0.1"})
	defer conn.Close()
	expect := Expecter(conn)
	_, near := beneathTLS(conn).(*nearConn)
	_, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	var got []byte
	for n, room := 0, make([]byte, gulpBytes); err == nil; got = append(got, room[:n]...) {
		expect()
		n, err = conn.Read(room)
	}
	if _, body, _ := bytes.Cut(got, []byte("\r\n\r\n")); !bytes.Equal(body, bytes.Repeat(message, messages)) || near != (runtime.GOOS == "linux") {
		t.Errorf("%d bytes came before %v; near: %t", len(body), err, near)
	}
}
