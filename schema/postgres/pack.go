package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// Packer turns canonical text into the binary form of one built-in type, which
// costs the server far less to read.
type Packer struct {
	OID uint32
	// Append adds the value. It declines any text whose reading it is not sure of,
	// which is then for the server to judge.
	Append func(out, text []byte) (_ []byte, packed bool)
}

// TextPacker takes any cell as it is.
var TextPacker = Packer{pgtype.TextOID, packText}

// packers holds the types that have one, by TypeInfo.Bare.
var packers = map[string]Packer{
	"boolean":                     {pgtype.BoolOID, packBool},
	"smallint":                    {pgtype.Int2OID, packInt(2)},
	"integer":                     {pgtype.Int4OID, packInt(4)},
	"bigint":                      {pgtype.Int8OID, packInt(8)},
	"real":                        {pgtype.Float4OID, packFloat(32)},
	"double precision":            {pgtype.Float8OID, packFloat(64)},
	"numeric":                     {pgtype.NumericOID, packNumeric},
	"text":                        TextPacker,
	"character varying":           {pgtype.VarcharOID, packText},
	"bpchar":                      {pgtype.BPCharOID, packText},
	"json":                        {pgtype.JSONOID, packText},
	"jsonb":                       {pgtype.JSONBOID, packJSONB},
	"bytea":                       {pgtype.ByteaOID, packBytes},
	"uuid":                        {pgtype.UUIDOID, packUUID},
	"date":                        {pgtype.DateOID, packDate},
	"time without time zone":      {pgtype.TimeOID, packTime},
	"timestamp without time zone": {pgtype.TimestampOID, packTimestamp},
	"timestamp with time zone":    {pgtype.TimestamptzOID, packTimestampTZ},
}

// PackerOf returns the packer of a column, which has no Append if there is none. modifier is its atttypmod.
func PackerOf(info TypeInfo, modifier int32) Packer {
	if info.Bare == "bpchar" && modifier >= 0 {
		return Packer{pgtype.BPCharOID, packPadded}
	}
	return packers[info.Bare]
}

// packPadded leaves out most of the spaces that a character(n) column puts back, and that count in no comparison.
func packPadded(out, text []byte) ([]byte, bool) {
	const blanks = "        "
	for len(text) >= len(blanks) && string(text[len(text)-len(blanks):]) == blanks {
		text = text[:len(text)-len(blanks)]
	}
	return append(out, text...), true
}

func packText(out, text []byte) ([]byte, bool) { return append(out, text...), true }

func packJSONB(out, text []byte) ([]byte, bool) {
	const version = 1
	return append(append(out, version), text...), true
}

func packBool(out, text []byte) ([]byte, bool) {
	if string(text) == "t" {
		return append(out, 1), true
	}
	return append(out, 0), string(text) == "f"
}

// number reads from 1 to 19 digits, and nothing else.
func number(digits []byte) (n uint64, ok bool) {
	for _, digit := range digits {
		if digit -= '0'; digit > 9 {
			return 0, false
		}
		n = 10*n + uint64(digit)
	}
	return n, len(digits) > 0 && len(digits) < 20
}

func unsigned(text []byte) (_ []byte, negative bool) {
	if len(text) > 0 && text[0] == '-' {
		return text[1:], true
	}
	return text, false
}

func packInt(width int) func(out, text []byte) ([]byte, bool) {
	limit := uint64(1) << (8*width - 1)
	return func(out, text []byte) ([]byte, bool) {
		digits, negative := unsigned(text)
		n, ok := number(digits)
		if ok = ok && (n < limit || negative && n == limit); negative {
			n = -n
		}
		var word [8]byte
		binary.BigEndian.PutUint64(word[:], n)
		return append(out, word[8-width:]...), ok
	}
}

func packFloat(bits int) func(out, text []byte) ([]byte, bool) {
	return func(out, text []byte) ([]byte, bool) {
		magnitude, _ := unsigned(text)
		f, err := strconv.ParseFloat(string(text), bits)
		// Go reads more spellings than the server, and takes for zero what the server finds too small.
		ok := err == nil && len(bytes.Trim(magnitude, "0123456789.e+-")) == 0 && (f != 0 || string(magnitude) == "0")
		if bits == 32 {
			return binary.BigEndian.AppendUint32(out, math.Float32bits(float32(f))), ok
		}
		return binary.BigEndian.AppendUint64(out, math.Float64bits(f)), ok
	}
}

// packNumeric writes words of 16 bits: how many groups of four digits follow,
// the first group's power of 10,000, the sign, the digits after the point, and the groups.
func packNumeric(out, text []byte) ([]byte, bool) {
	const groupDigits, mostDigits, minus = 4, 1000, 0x4000
	magnitude, negative := unsigned(text)
	whole, fraction, _ := bytes.Cut(magnitude, []byte{'.'})
	if len(whole) == 0 || len(magnitude) > mostDigits {
		return out, false
	}
	before, after, sign := (len(whole)+groupDigits-1)/groupDigits, (len(fraction)+groupDigits-1)/groupDigits, 0
	if negative {
		sign = minus
	}
	for _, word := range [...]int{before + after, before - 1, sign, len(fraction)} {
		out = binary.BigEndian.AppendUint16(out, uint16(word))
	}
	for width := len(whole) - groupDigits*(before-1); len(whole) > 0; whole, width = whole[width:], groupDigits {
		group, ok := number(whole[:width])
		if out = binary.BigEndian.AppendUint16(out, uint16(group)); !ok {
			return out, false
		}
	}
	for len(fraction) > 0 {
		padded := [groupDigits]byte{'0', '0', '0', '0'}
		fraction = fraction[copy(padded[:], fraction):]
		group, ok := number(padded[:])
		if out = binary.BigEndian.AppendUint16(out, uint16(group)); !ok {
			return out, false
		}
	}
	return out, true
}

func packBytes(out, text []byte) ([]byte, bool) {
	digits, found := bytes.CutPrefix(text, []byte(`\x`))
	out, err := hex.AppendDecode(out, digits)
	return out, found && err == nil
}

func packUUID(out, text []byte) ([]byte, bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return out, false
	}
	var digits [32]byte
	copy(digits[:], text[:8])
	copy(digits[8:], text[9:13])
	copy(digits[12:], text[14:18])
	copy(digits[16:], text[19:23])
	copy(digits[20:], text[24:])
	out, err := hex.AppendDecode(out, digits[:])
	return out, err == nil
}

const (
	dateBytes, clockBytes = len("2024-02-03"), len("04:05:06")
	daySeconds            = 24 * 60 * 60
	// The server counts from the start of 2000.
	epochDays = 10957
)

// days reads a date of the years 1 to 9999.
func days(text []byte) (int64, bool) {
	if len(text) != dateBytes || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year, yearOK := number(text[:4])
	month, monthOK := number(text[5:7])
	day, dayOK := number(text[8:])
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	exists := year >= 1 && month >= 1 && month <= 12 && day >= 1 && (day <= 28 || date.Day() == int(day))
	return date.Unix()/daySeconds - epochDays, yearOK && monthOK && dayOK && exists
}

// micros reads a time of day before 24:00.
func micros(text []byte) (int64, bool) {
	if len(text) < clockBytes || text[2] != ':' || text[5] != ':' {
		return 0, false
	}
	hour, hourOK := number(text[:2])
	minute, minuteOK := number(text[3:5])
	second, secondOK := number(text[6:clockBytes])
	padded := [...]byte{'0', '0', '0', '0', '0', '0'}
	if rest := text[clockBytes:]; len(rest) > 0 && (rest[0] != '.' || len(rest) == 1 || copy(padded[:], rest[1:]) < len(rest)-1) {
		return 0, false
	}
	fraction, fractionOK := number(padded[:])
	return int64(((hour*60+minute)*60+second)*1e6 + fraction),
		hourOK && minuteOK && secondOK && fractionOK && hour < 24 && minute < 60 && second < 60
}

func packDate(out, text []byte) ([]byte, bool) {
	n, ok := days(text)
	return binary.BigEndian.AppendUint32(out, uint32(n)), ok
}

func packTime(out, text []byte) ([]byte, bool) {
	n, ok := micros(text)
	return binary.BigEndian.AppendUint64(out, uint64(n)), ok
}

func packTimestamp(out, text []byte) ([]byte, bool) {
	if len(text) <= dateBytes || text[dateBytes] != ' ' {
		return out, false
	}
	date, dateOK := days(text[:dateBytes])
	clock, clockOK := micros(text[dateBytes+1:])
	return binary.BigEndian.AppendUint64(out, uint64(date*daySeconds*1e6+clock)), dateOK && clockOK
}

func packTimestampTZ(out, text []byte) ([]byte, bool) {
	local, utc := bytes.CutSuffix(text, []byte("+00"))
	out, ok := packTimestamp(out, local)
	return out, ok && utc
}
