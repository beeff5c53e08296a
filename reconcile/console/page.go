package console

import (
	"cmp"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"sqlflow/reconcile"
	"sqlflow/reconcile/hub"
	"sqlflow/reconcile/plan"
)

// maxRevisions is how many the history shows.
const maxRevisions = 100

// views returns a template for each page, by the page's path. Parsing them would delay the start of every command.
var views = sync.OnceValue(func() map[string]*template.Template {
	return parseViews("overview", "pipeline", "agents", "revisions", "missing", "login")
})

func parseViews(names ...string) map[string]*template.Template {
	parsed := map[string]*template.Template{}
	for _, name := range names {
		parsed[name] = template.Must(template.New("layout.html").Funcs(wording).ParseFS(files, "pages/layout.html", "pages/parts.html", "pages/"+name+"*.html"))
	}
	return parsed
}

// scene is what the control plane knows at one request, and who asks.
type scene struct {
	reconcile.Status
	// Operator may act.
	Operator bool

	// state can be a revision apart from the Status. A name that it lacks only leaves a detail blank.
	state *plan.State
	query url.Values
	trend func(id string, span int) []reconcile.Point
}

// Pending lists the agents that wait for approval.
func (s *scene) Pending() []reconcile.AgentStatus { return s.agents(true) }

// Approved lists the others.
func (s *scene) Approved() []reconcile.AgentStatus { return s.agents(false) }

func (s *scene) agents(pending bool) (agents []reconcile.AgentStatus) {
	for _, a := range s.Agents {
		if (a.Status == hub.Pending) == pending {
			agents = append(agents, a)
		}
	}
	return agents
}

// page is one view with its data.
type page struct {
	View, Title string
	Body        any
	status      int
}

func (c *Console) show(build func(*scene) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		session, found := c.session(req)
		if !found {
			http.Redirect(w, req, root+"login?next="+url.QueryEscape(strings.TrimPrefix(req.URL.RequestURI(), root)), http.StatusSeeOther)
			return
		}
		s := &scene{Status: c.status(req.Context()), Operator: !session.readOnly, state: c.plane.State(), query: req.URL.Query(), trend: c.plane.Trend}
		p, err := build(s)
		if err != nil {
			p = page{View: "missing", Title: "This page cannot be shown", Body: err.Error(), status: http.StatusInternalServerError}
		}
		c.render(w, s, p)
	}
}

func (c *Console) render(w http.ResponseWriter, s *scene, p page) {
	var html strings.Builder
	err := views()[p.View].Execute(&html, struct {
		*scene
		page
	}{s, p})
	if err != nil {
		c.log.Error("a page of the console cannot be rendered", "page", p.View, "reason", err)
		http.Error(w, "This page cannot be shown. The server's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = io.WriteString(w, unhide(html.String())) // it fails only when the browser has left
}

func unknownPage(*scene) (page, error) {
	return page{View: "missing", Title: "No such page", Body: "The console has nothing at this address.", status: http.StatusNotFound}, nil
}

func agentsPage(*scene) (page, error) { return page{View: "agents", Title: "Agents"}, nil }

func (c *Console) revisionsPage(s *scene) (page, error) {
	held, complete, err := c.preview.of(c.plane.HeldPlan(), s.Config.Revision, c.plane)
	if err != nil {
		return page{}, err
	}
	history, err := c.plane.History(maxRevisions)
	return page{View: "revisions", Title: "Revisions", Body: map[string]any{
		"Held": held, "Asking": !complete, "History": history, "Abridged": len(history) == maxRevisions,
	}}, err
}
