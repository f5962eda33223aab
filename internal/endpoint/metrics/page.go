package metrics

import (
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"caudal/internal/memory"
)

const chunkSize = 16 << 10

// A series is a metric's name and meaning. One whose name ends in _total is a counter.
type series struct{ name, help string }

// page collects samples in Prometheus's text format. The client library would check, sort
// and escape each anew, which costs more than all the rest of a scrape of many partitions.
type page struct {
	families []*family
	bySeries map[*series]*family
	line     []byte
}

// family is the lines of one metric, which the format wants together. It grows without copying.
type family struct{ chunks [][]byte }

func (f *family) Write(text []byte) (int, error) {
	if n := len(f.chunks); n == 0 || len(f.chunks[n-1])+len(text) > chunkSize {
		f.chunks = append(f.chunks, memory.Get(chunkSize)[:0])
	}
	last := &f.chunks[len(f.chunks)-1]
	*last = append(*last, text...)
	return len(text), nil
}

func (p *page) begin() *family {
	p.families = append(p.families, &family{})
	return p.families[len(p.families)-1]
}

func (p *page) size() (bytes int) {
	for _, f := range p.families {
		bytes += len(f.chunks) * chunkSize
	}
	return bytes
}

// drainTo uses the page up.
func (p *page) drainTo(w io.Writer) {
	for _, f := range p.families {
		for _, chunk := range f.chunks {
			if _, err := w.Write(chunk); err != nil {
				return // The client has left.
			}
			memory.Put(chunk)
		}
	}
}

// labels are as they stand in a line, each after a comma. So two sets join by +.
type labels string

const unlabelled labels = ""

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l labels) with(name, value string) labels {
	return l + labels(","+name+`="`+labelEscapes.Replace(value)+`"`)
}

func (l labels) withPartition(index int32) labels {
	return l + `,partition="` + labels(strconv.Itoa(int(index))) + `"`
}

// legible keeps a client's name that is not UTF-8 from failing the whole scrape, and apart from others.
func legible(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.Quote(name)
}

func (p *page) family(s *series) *family {
	f := p.bySeries[s]
	if f == nil {
		kind := "gauge"
		if strings.HasSuffix(s.name, "_total") {
			kind = "counter"
		}
		if f = p.begin(); p.bySeries == nil {
			p.bySeries = map[*series]*family{}
		}
		p.bySeries[s] = f
		_, _ = f.Write([]byte("# HELP " + s.name + " " + s.help + "\n# TYPE " + s.name + " " + kind + "\n"))
	}
	return f
}

func set[N ~int | ~int32 | ~int64 | ~float64](p *page, s *series, l labels, n N) {
	line := append(p.line[:0], s.name...)
	if l != unlabelled {
		line = append(append(append(line, '{'), l[1:]...), '}')
	}
	if line = append(line, ' '); N(int64(n)) == n {
		line = strconv.AppendInt(line, int64(n), 10)
	} else {
		line = strconv.AppendFloat(line, float64(n), 'g', -1, 64)
	}
	p.line = append(line, '\n')
	_, _ = p.family(s).Write(p.line)
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
