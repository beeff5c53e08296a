package console

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sqlflow/reconcile"
	"sqlflow/reconcile/api"
)

const (
	sessionLife = 12 * time.Hour
	linkLife    = 10 * time.Minute
	// keyHeader brings the session's key with each change. A browser gives its cookies to every
	// port of a host, but keeps the key, in local storage, for this origin alone.
	keyHeader = "Sqlflow-Console-Key"
)

// loginAnswer is the one place where a session's key appears.
type loginAnswer struct {
	Key string `json:"key"`
}

func (c *Console) loginPage(w http.ResponseWriter, req *http.Request) {
	// The script goes on to it, so it must be a page of the console.
	next, err := url.Parse(req.URL.Query().Get("next"))
	if err != nil || views()[next.Path] == nil || next.Path == "login" {
		next = &url.URL{}
	}
	c.render(w, &scene{}, page{View: "login", Title: "Sign in", Body: (&url.URL{Path: root + next.Path, RawQuery: next.RawQuery}).String()})
}

func (c *Console) login(w http.ResponseWriter, req *http.Request) (any, error) {
	readOnly, err := c.admit(req)
	if err != nil {
		return nil, err
	}
	c.sessions.take(sessionSecret(req))
	session := pass{readOnly: readOnly, host: req.Host, key: rand.Text()}
	setCookie(w, req, c.sessions.issue(session), int(sessionLife.Seconds()))
	c.log.Info("signed in to the console", "from", req.RemoteAddr, "read_only", readOnly)
	return loginAnswer{session.key}, nil
}

// admit judges a link's code, which is beyond guessing, or else a token.
func (c *Console) admit(req *http.Request) (readOnly bool, err error) {
	if code := req.PostForm.Get("code"); code != "" {
		link, found := c.links.take(code)
		if !found {
			return false, refuse(reconcile.Unauthorized, "This link has been used, or has expired. `sqlflow console` prints a new one.")
		}
		return link.readOnly, nil
	}
	readOnly, err = api.Admit(c.api, req, "Bearer "+strings.TrimSpace(req.PostForm.Get("token")))
	// The API's own words are for the command line.
	if failure, ok := errors.AsType[*reconcile.Error](err); ok && failure.Code == reconcile.Throttled {
		err = refuse(failure.Code, "Too many wrong tokens came from your address. Wait a moment, and try again.")
	} else if ok && failure.Code == reconcile.Unauthorized {
		err = refuse(failure.Code, "The server does not accept this token.")
	}
	return readOnly, err
}

func (c *Console) logout(w http.ResponseWriter, req *http.Request) (any, error) {
	c.sessions.take(sessionSecret(req))
	setCookie(w, req, "", -1)
	return struct{}{}, nil
}

// newLink puts the code in the fragment, which reaches no log, and which a preview of the link does not use up.
func (c *Console) newLink(_ http.ResponseWriter, req *http.Request) (any, error) {
	readOnly, err := api.Admit(c.api, req, req.Header.Get("Authorization"))
	if err != nil {
		return nil, err
	}
	return api.Link{Path: root + "login#" + c.links.issue(pass{readOnly: readOnly}), ValidSeconds: int(linkLife.Seconds())}, nil
}

func (c *Console) session(req *http.Request) (pass, bool) {
	session, found := c.sessions.find(sessionSecret(req))
	return session, found && session.host == req.Host
}

// cookieName holds the port, so that two servers on one host do not sign each other's users out.
func cookieName(req *http.Request) string {
	return "sqlflow_session" + (&url.URL{Host: req.Host}).Port()
}

func sessionSecret(req *http.Request) string {
	if cookie, err := req.Cookie(cookieName(req)); err == nil {
		return cookie.Value
	}
	return ""
}

func setCookie(w http.ResponseWriter, req *http.Request, secret string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(req), Value: secret, Path: root, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// Behind a proxy that ends TLS, only the origin tells.
		Secure: req.TLS != nil || strings.HasPrefix(req.Header.Get("Origin"), "https://"),
	})
}
