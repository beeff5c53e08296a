package wizard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sqlflow/agentd/wire"
	"sqlflow/cmd/internal/slips"
	"sqlflow/schema"
)

const (
	// shownAtOnce is the longest list that is shown unasked, and obstaclesShown the most obstacles.
	shownAtOnce    = 25
	obstaclesShown = 5
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func some(names []string, most int) string {
	if len(names) <= most {
		return visible(strings.Join(names, ", "))
	}
	return fmt.Sprintf("%s and %d more", some(names[:most], most), len(names)-most)
}

func (w *wizard) askTables(ctx context.Context) error {
	q := question{flag: tableFlag, text: "Tables"}
	q.unanswered = missing(q)
	if w.found == nil {
		q.help = []string{"No agent has listed the tables. Type their names, as schema.table, with commas between."}
		q.accept = w.typeTables
		return w.ask(ctx, q)
	}
	if q.help = w.overview(); len(w.found.Tables) <= shownAtOnce && len(w.found.Tables) > 0 {
		q.fallback = "all"
	}
	q.help = append(q.help, "", "Choose by number, name or pattern, such as: 1-3, orders, sales.*, !*_old",
		"Or type all; list PATTERN to see tables and obstacles; again to look anew.")
	q.accept = func(answer string) error {
		switch command, rest, _ := strings.Cut(answer, " "); command {
		case "list":
			w.say("%s", strings.Join(w.list(wire.Matcher(wire.Pattern(cmp.Or(rest, "*"))), len(w.found.Tables)), "\n"))
		case "again":
			if err := w.discover(ctx, wire.Pattern(cmp.Or(rest, "*"))); err != nil {
				return err
			}
			w.say("%s", strings.Join(w.overview(), "\n"))
		default:
			return w.pickTables(answer)
		}
		return errAgain
	}
	return w.ask(ctx, q)
}

// overview lists a few tables, and sums up many by schema.
func (w *wizard) overview() []string {
	tables := w.found.Tables
	if len(tables) == 0 {
		return []string{"The source shows no table. Check the connection's database, and its user's rights."}
	}
	lines := []string{"The source has " + count(len(tables)+w.found.Omitted, "table") + ":"}
	if len(tables) <= shownAtOnce {
		return append(lines, w.list(wire.Matcher("*"), obstaclesShown)...)
	}
	sizes, obstructed := map[string]int{}, map[string]int{}
	for _, t := range tables {
		if sizes[t.Name.Schema]++; t.Obstacle != "" {
			obstructed[t.Name.Schema]++
		}
	}
	for i, name := range sortedKeys(sizes) {
		if i == shownAtOnce {
			lines = append(lines, "  and "+count(len(sizes)-i, "more schema"))
			break
		}
		line := fmt.Sprintf("  %s.*  %s", visible(name), count(sizes[name], "table"))
		if obstructed[name] > 0 {
			line += fmt.Sprintf(", %d with an obstacle", obstructed[name])
		}
		lines = append(lines, line)
	}
	if w.found.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("Only the first %d are listed. To look at others, type: again PATTERN", len(tables)))
	}
	return lines
}

// list numbers the tables that fit, and spells out some obstacles.
func (w *wizard) list(fits func(schema.TableName) bool, obstacles int) (lines []string) {
	for i, t := range w.found.Tables {
		if !fits(t.Name) {
			continue
		}
		line := fmt.Sprintf("  %2d  %s", i+1, visible(t.Name.String()))
		switch {
		case t.Obstacle != "" && obstacles > 0:
			line, obstacles = line+"\n      ! "+visible(t.Obstacle), obstacles-1
		case t.Obstacle != "":
			line += "  (has an obstacle)"
		case len(t.Key) == 0:
			line += "  (no key)"
		}
		lines = append(lines, line)
	}
	if lines == nil {
		return []string{"  No table fits."}
	}
	return lines
}

var (
	listItem    = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)
	numberRange = regexp.MustCompile(`^(\d+)(?:-(\d+))?$`)
)

// items cuts an answer at the commas outside quotes.
func items(answer string) (all []string) {
	for _, item := range listItem.FindAllString(answer, -1) {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func (w *wizard) typeTables(answer string) error {
	var names []schema.TableName
	for _, item := range items(answer) {
		if item == "all" || strings.Contains(item, "*") && !strings.Contains(item, `"`) {
			return errors.New("only an agent can resolve all or a pattern; give each table's name")
		}
		if only := w.source.engine.OnlySchema; only != "" && !strings.Contains(item, ".") {
			item = only + "." + item
		}
		name, err := schema.ParseTableName(item)
		if err != nil {
			return err
		}
		names = append(names, name)
	}
	return w.setTables(names, nil)
}

// pickTables takes the items in order. A table with an obstacle is chosen only by its own name or number.
func (w *wizard) pickTables(answer string) error {
	const wanted, passedOver = 1, 2
	choice := make([]int, len(w.found.Tables))
	for queue, first := items(answer), true; len(queue) > 0; first = false {
		item, excluded := strings.CutPrefix(queue[0], "!")
		places, single := w.lookUp(item)
		if parts := strings.Fields(queue[0]); places == nil && len(parts) > 1 {
			queue = append(parts, queue[1:]...)
			continue
		}
		switch {
		case !single && w.found.Omitted > 0:
			return fmt.Errorf("%s may fit tables that are not listed; narrow the list first, with: again PATTERN", item)
		case places == nil:
			return slips.Suggest(fmt.Errorf("the source has no table that fits %q", item), item, w.spellings())
		case excluded && first:
			queue = append([]string{"all"}, queue...)
			continue
		}
		for _, i := range places {
			switch {
			case excluded:
				choice[i] = 0
			case single || w.found.Tables[i].Obstacle == "":
				choice[i] = wanted
			case choice[i] == 0:
				choice[i] = passedOver
			}
		}
		queue = queue[1:]
	}
	var names []schema.TableName
	var left []wire.FoundTable
	for i, t := range w.found.Tables {
		switch choice[i] {
		case wanted:
			names = append(names, t.Name)
		case passedOver:
			left = append(left, t)
		}
	}
	return w.setTables(names, left)
}

// spellings has each table's name with its schema, and without.
func (w *wizard) spellings() (names []string) {
	for _, t := range w.found.Tables {
		names = append(names, visible(t.Name.String()), visible(t.Name.Name))
	}
	return names
}

// lookUp gives the places in the list of the tables that an item means, and whether it names just one.
func (w *wizard) lookUp(item string) (places []int, single bool) {
	if m := numberRange.FindStringSubmatch(item); m != nil {
		from, _ := strconv.Atoi(m[1]) // too many digits give a number beyond the list
		to, _ := strconv.Atoi(cmp.Or(m[2], m[1]))
		for n := from; n <= to && from >= 1 && to <= len(w.found.Tables); n++ {
			places = append(places, n-1)
		}
		return places, m[2] == ""
	}
	if name, err := schema.ParseTableName(item); err == nil {
		if i := slices.IndexFunc(w.found.Tables, func(t wire.FoundTable) bool { return t.Name == name }); i >= 0 {
			return []int{i}, true
		}
	}
	if item == "all" {
		item = "*"
	}
	fits := wire.Matcher(wire.Pattern(item))
	for i, t := range w.found.Tables {
		if fits(t.Name) {
			places = append(places, i)
		}
	}
	return places, !strings.Contains(item, "*")
}

func (w *wizard) setTables(names []schema.TableName, left []wire.FoundTable) error {
	if len(names) == 0 && len(left) > 0 {
		return fmt.Errorf("each of those has an obstacle, such as: %s", visible(left[0].Obstacle))
	} else if len(names) == 0 {
		return errors.New("that leaves no table")
	}
	slices.SortFunc(names, schema.TableName.Compare)
	w.tables, w.leftOut = slices.Compact(names), left
	var passed []string
	for _, t := range left {
		passed = append(passed, t.Name.String())
	}
	if w.say("%s chosen.", count(len(w.tables), "table")); passed != nil {
		w.say("Left out for an obstacle: %s. To take one all the same, go back and name it.", some(passed, obstaclesShown))
	}
	return nil
}
