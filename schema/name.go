// Package schema is the vocabulary that capture, the spool and apply share:
// tables, rows, changes, positions and the kinds of fault.
package schema

import (
	"errors"
	"fmt"
	"strings"
)

// TableName names a table exactly, with no case folding. Schema is empty in a
// target that has no schemas.
type TableName struct {
	Schema string
	Name   string
}

// HistorySuffix turns a table's name into that of its history.
const HistorySuffix = "_history"

// ParseTableName reads "schema.table". A part that holds a dot or a quote is
// double-quoted as in SQL.
func ParseTableName(text string) (TableName, error) {
	parts, err := splitName(text)
	if err != nil {
		return TableName{}, fmt.Errorf("table name %q: %w", text, err)
	}
	if len(parts) != 2 {
		return TableName{}, fmt.Errorf("table name %q: write it as schema.table, and double-quote a part that holds a dot", text)
	}
	return TableName{Schema: parts[0], Name: parts[1]}, nil
}

// String gives the form that ParseTableName reads, or the name alone when
// there is no schema.
func (n TableName) String() string {
	if n.Schema == "" {
		return namePart(n.Name)
	}
	return namePart(n.Schema) + "." + namePart(n.Name)
}

// Compare orders names by their text.
func (n TableName) Compare(other TableName) int { return strings.Compare(n.String(), other.String()) }

// MarshalText makes a name a JSON string and a JSON map key.
func (n TableName) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (n *TableName) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*n = TableName{}
		return nil
	}
	parts, err := splitName(string(text))
	if err == nil && len(parts) == 1 {
		*n = TableName{Name: parts[0]}
		return nil
	}
	*n, err = ParseTableName(string(text))
	return err
}

// Quote makes name an identifier of standard SQL.
func Quote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func namePart(part string) string {
	if strings.ContainsAny(part, `."`) {
		return Quote(part)
	}
	return part
}

func splitName(text string) ([]string, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it holds a NUL character")
	}
	var parts []string
	for {
		part, rest, err := cutNamePart(text)
		if err != nil {
			return nil, err
		}
		if part == "" {
			return nil, errors.New("a part is empty; write it as schema.table")
		}
		parts = append(parts, part)
		if rest == "" {
			return parts, nil
		}
		if rest[0] != '.' {
			return nil, errors.New("double-quote the whole part that holds a quote, and write that quote twice")
		}
		text = rest[1:]
	}
}

func cutNamePart(text string) (part, rest string, err error) {
	if !strings.HasPrefix(text, `"`) {
		if end := strings.IndexAny(text, `."`); end >= 0 {
			return text[:end], text[end:], nil
		}
		return text, "", nil
	}
	for i := 1; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if i+1 == len(text) || text[i+1] != '"' {
			return strings.ReplaceAll(text[1:i], `""`, `"`), text[i+1:], nil
		}
		i++
	}
	return "", "", errors.New("a quote is not closed")
}
