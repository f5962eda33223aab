package datum

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1e6
	// microsPerMonth is a twelfth of 365.25 days.
	microsPerMonth = microsPerDay * 36525 / 1200

	// The JDBC driver's infinite timestamps, which Debezium passes on as milliseconds.
	infiniteMillis, minusInfiniteMillis = 9223372036825200000, -9223372036832400000
)

var errTooFar = errors.New("it does not fit 64 bits of microseconds")

func (m Modes) temporalCodec(t Type) Codec {
	digits := int(t.Modifier)
	if digits < 0 {
		digits = 6
	}
	connect := m.Time == "connect"
	switch {
	case t.Name == "timestamptz":
		return Codec{logical("string", zonedStampName), zonedStamp(digits)}
	case t.Name == "timetz":
		return Codec{logical("string", zonedTimeName), appendZonedTime}
	case t.Name == "interval" && m.Interval == "string":
		return Codec{logical("string", intervalName), appendPeriod}
	case t.Name == "interval":
		return Codec{logical("int64", durationName), integer(intervalMicros)}
	case t.Name == "date" && connect:
		return Codec{logical("int32", connectDateName), integer(epochDays)}
	case t.Name == "date":
		return Codec{logical("int32", dateName), integer(epochDays)}
	case t.Name == "time" && connect:
		return Codec{logical("int32", connectTimeName), integer(clockMillis)}
	case t.Name == "time" && digits <= 3 && m.Time == "adaptive":
		return Codec{logical("int32", timeName), integer(clockMillis)}
	case t.Name == "time":
		return Codec{logical("int64", microTimeName), integer(clockMicros)}
	case connect:
		return Codec{logical("int64", connectStampName), integer(epochMillis)}
	case digits <= 3:
		return Codec{logical("int64", stampName), integer(epochMillis)}
	}
	return Codec{logical("int64", microStampName), integer(epochMicros)}
}

func integer(parse func(string) (int64, error)) appender {
	return func(dst []byte, text string) ([]byte, error) {
		n, err := parse(text)
		return strconv.AppendInt(dst, n, 10), err
	}
}

// parseDated reads a date of any year and era, whose text after the year has the layout.
func parseDated(text, layout string) (time.Time, error) {
	text, bc := strings.CutSuffix(text, " BC")
	end := strings.IndexByte(text[min(1, len(text)):], '-') + 1
	year, err := strconv.Atoi(text[:end])
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q is not a date", text)
	}
	if bc {
		year = 1 - year
	}
	const leapYear = 2000
	t, err := time.Parse("2006"+layout, strconv.Itoa(leapYear)+text[end:])
	return t.AddDate(year-leapYear, 0, 0).UTC(), err
}

// sinceEpoch counts a date or a timestamp, or gives one of the infinities.
func sinceEpoch(text, layout string, lowest, highest int64, count func(time.Time) int64) (int64, error) {
	switch text {
	case "infinity":
		return highest, nil
	case "-infinity":
		return lowest, nil
	}
	t, err := parseDated(text, layout)
	return count(t), err
}

func epochDays(text string) (int64, error) {
	return sinceEpoch(text, "-01-02", math.MinInt32, math.MaxInt32, func(t time.Time) int64 { return t.Unix() / secondsPerDay })
}

func epochMillis(text string) (int64, error) {
	return sinceEpoch(text, "-01-02 15:04:05", minusInfiniteMillis, infiniteMillis, time.Time.UnixMilli)
}

func epochMicros(text string) (int64, error) {
	overflows := false
	micros, err := sinceEpoch(text, "-01-02 15:04:05", math.MinInt64, math.MaxInt64, func(t time.Time) int64 {
		overflows = t.UnixMilli() >= infiniteMillis/1000
		return t.UnixMicro()
	})
	if overflows {
		return 0, errTooFar
	}
	return micros, err
}

func clockMicros(text string) (int64, error) {
	var clock pgtype.Time
	err := clock.Scan(text)
	return clock.Microseconds, err
}

func clockMillis(text string) (int64, error) {
	micros, err := clockMicros(text)
	return micros / 1000, err
}

func zonedStamp(digits int) appender {
	layout := "2006-01-02T15:04:05" + strings.TrimSuffix("."+strings.Repeat("0", digits), ".") + "Z"
	return func(dst []byte, text string) ([]byte, error) {
		if strings.HasSuffix(text, "infinity") {
			return AppendString(dst, text), nil
		}
		t, err := parseDated(text, "-01-02 15:04:05-07")
		if dst = append(dst, '"'); t.Year() > 9999 {
			dst = append(dst, '+')
		}
		return append(t.AppendFormat(dst, layout), '"'), err
	}
}

func appendZonedTime(dst []byte, text string) ([]byte, error) {
	zoneAt := max(0, strings.IndexAny(text, "+-"))
	micros, clockErr := clockMicros(text[:zoneAt])
	const layout = "-07:00:00"
	zone, zoneErr := time.Parse(layout[:min(len(layout), len(text)-zoneAt)], text[zoneAt:])
	utc := zone.Add(time.Duration(micros) * time.Microsecond).UTC()
	return AppendString(dst, utc.Format("15:04:05.999999Z")), errors.Join(clockErr, zoneErr)
}

func intervalMicros(text string) (int64, error) {
	var span pgtype.Interval
	if err := span.Scan(text); err != nil {
		return 0, err
	}
	sum := big.NewInt(span.Microseconds)
	sum.Add(sum, new(big.Int).Mul(big.NewInt(int64(span.Days)), big.NewInt(microsPerDay)))
	sum.Add(sum, new(big.Int).Mul(big.NewInt(int64(span.Months)), big.NewInt(microsPerMonth)))
	if !sum.IsInt64() {
		return 0, fmt.Errorf("%w; set interval.handling.mode=string", errTooFar)
	}
	return sum.Int64(), nil
}

func appendPeriod(dst []byte, text string) ([]byte, error) {
	var span pgtype.Interval
	err := span.Scan(text)
	minutes := span.Microseconds / 60e6
	seconds := strconv.FormatFloat(float64(span.Microseconds%60e6)/1e6, 'f', -1, 64)
	return fmt.Appendf(dst, `"P%dY%dM%dDT%dH%dM%sS"`, span.Months/12, span.Months%12, span.Days, minutes/60, minutes%60, seconds), err
}

// temporalText writes a count that a schema's name explains. It reports false for other names.
func temporalText(n int64, name string) (string, bool) {
	switch name {
	case dateName, connectDateName:
		if n >= math.MaxInt32 || n <= math.MinInt32 {
			return infinity(n), true
		}
		return datedText(time.Unix(n*secondsPerDay, 0), "-01-02"), true
	case timeName, connectTimeName:
		return clockText(max(math.MinInt32, min(n, math.MaxInt32)) * 1000), true
	case microTimeName, durationName:
		return clockText(n), true
	case nanoTimeName:
		return clockText(n / 1000), true
	case stampName, connectStampName:
		return stampText(n, time.UnixMilli(n)), true
	case microStampName:
		return stampText(n, time.UnixMicro(n)), true
	case nanoStampName:
		return stampText(n, time.Unix(0, n)), true
	}
	return "", false
}

func infinity(sign int64) string {
	if sign < 0 {
		return "-infinity"
	}
	return "infinity"
}

// instantLayout has a zone, which a column without one ignores.
const instantLayout = "-01-02 15:04:05.999999+00"

func stampText(count int64, t time.Time) string {
	if count >= infiniteMillis || count <= minusInfiniteMillis {
		return infinity(count)
	}
	return datedText(t, instantLayout)
}

func datedText(t time.Time, layout string) string {
	t = t.UTC()
	if t.Year() < 1 {
		return fmt.Sprintf("%04d%s BC", 1-t.Year(), t.Format(layout))
	}
	return fmt.Sprintf("%04d%s", t.Year(), t.Format(layout))
}

func clockText(micros int64) string {
	sign, n := "", uint64(micros)
	if micros < 0 {
		sign, n = "-", -n
	}
	return fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, n/3600e6, n/60e6%60, n/1e6%60, n%1e6)
}

// instantText respells the years of ISO 8601 that PostgreSQL does not read: those with a sign, and 0.
func instantText(text string) string {
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") || strings.HasPrefix(text, "0000-") {
		if t, err := parseDated(text, "-01-02T15:04:05Z07:00"); err == nil {
			return datedText(t, instantLayout)
		}
	}
	return text
}
