package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A table's first row is its heading. A heading that ends in a colon is that of a column of numbers.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// print leaves out a table without rows.
func (t *table) print(out io.Writer, title string) {
	if len(*t) < 2 {
		return
	}
	var heading, rule []string
	for _, cell := range (*t)[0] {
		name, numbers := strings.CutSuffix(cell, ":")
		if heading = append(heading, name); numbers {
			rule = append(rule, "--:")
		} else {
			rule = append(rule, "---")
		}
	}
	fmt.Fprintf(out, "\n### %s\n\n| %s |\n|%s|\n", title, strings.Join(heading, " | "), strings.Join(rule, "|"))
	for _, row := range (*t)[1:] {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

func median(s *series) string {
	if s == nil {
		return ""
	}
	return threeDigits(s.Median)
}

func code(name string) string { return "`" + name + "`" }

func (r *report) races() []section {
	return slices.DeleteFunc(slices.Clone(r.Sections), func(s section) bool { return s.figure(s.Headline) == nil })
}

func (r *report) printMarkdown(out io.Writer) {
	r.printHeading(out)
	peers := table{{"Workload", "Figure", "Caudal:", "Kafka:", "Ratio:", "Target", ""}}
	own := table{{"Trial", "Figure", "Measured:", "Against:", "Ratio:", "Target", ""}}
	r.judged(func(s *section, f *figure, each *series) {
		measured, against, t := each.String(), "", &peers
		if each.Ratio != nil {
			against = f.of(s.Baseline).String()
		}
		if s.Baseline != kafkaName {
			t = &own
		}
		if each.Of != caudalName {
			measured = each.Of + ": " + measured
		}
		if t == &own && against != "" {
			against = s.Baseline + ": " + against
		}
		t.add(code(s.Name), f.Name, measured, against, each.ratioText(), each.Target, each.verdict("**missed**"))
	})
	peers.print(out, "Against Kafka")
	r.serversTable().print(out, "Every server")
	r.limitsTable().print(out, "What the limit is")
	own.print(out, "Against itself")
}

func (r *report) serversTable() *table {
	t := &table{{"Workload", "Server", "Result:", "", "CPU, µs/event:", "Peak memory, MB:"}}
	for _, s := range r.races() {
		name := code(s.Name)
		for _, each := range s.figure(s.Headline).Series {
			t.add(name, each.Of, each.String(), s.Headline, median(s.figure(cpuFigure).of(each.Of)), median(s.figure(peakFigure).of(each.Of)))
			name = ""
		}
	}
	return t
}

// limitsTable shows, for Caudal's rounds, where the cores went and how near the disk was to its limit.
func (r *report) limitsTable() *table {
	t := &table{{"Workload", "Server, cores:", "Generator, cores:", "Idle, cores:", "Disk writes, MB/s:", "The disk alone, MB/s:", "Share of that:"}}
	for _, s := range r.races() {
		first := s.figure(s.Headline).Series[0].Of
		written, alone, share := s.figure(writtenFigure).of(first), s.figure(writtenFigure).of(diskName), ""
		if written != nil && alone != nil {
			share = fmt.Sprintf("%.0f%%", 100*written.Median/alone.Median)
		}
		t.add(code(s.Name), median(s.figure(serverCoresFigure).of(first)), median(s.figure(clientCoresFigure).of(first)),
			median(s.figure(idleCoresFigure).of(first)), median(written), alone.String(), share)
	}
	return t
}
