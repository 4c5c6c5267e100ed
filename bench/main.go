// Bench races tensorbuf against its peers in one run, and prints how many
// times as fast as the fastest of them it is, as Markdown tables.
//
// Usage:
//
//	go run . [-run REGEXP] [-ours] [-chart FILE] [-seed N] [-count N] [SUITE ...]
//	go run . -perplexity
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/kernels"
)

// A suite is a list of cases that share one table and one geometric mean.
type suite struct {
	name, about string
	cases       func() []raceCase
	env         []string // KEY=value settings that must hold from the start of the process
	tier        string   // the CPU tier that env must bring about
	keepOrder   bool     // list the cases as given, not worst first
}

var suites = []suite{
	halfSuite, shortSuite, scalarSuite, viewsSuite, assemblySuite,
	indexingSuite,
	permuteSuite, oddPermuteSuite, imagesSuite, pipelinesSuite,
	hotSuite, pairsSuite, largeSuite, allocSuite, avx2Suite, portableSuite, sizesSuite,
	scopeSuite, scopeOverheadSuite,
	runtimeSuite, convertSuite, quantizeSuite, openSuite, quantSuite, quantLargeSuite,
	sortingSuite,
	servingSuite,
	kserveSuite,
	copyCliffsSuite,
	integersSuite,
	drawnSuite,
	opsSuite, logitsSuite, opsRestSuite, opsSingleSuite, mixedSuite, callsSuite, commandsSuite,
	cliffsSuite, formulasSuite, unscopedSuite, compiledSuite, numexprSuite,
}

type options struct {
	filter   *regexp.Regexp
	oursOnly bool
	chart    string
}

func main() {
	opts := options{filter: regexp.MustCompile("")}
	flag.Func("run", "race only the cases whose names match this `regexp`", func(s string) (err error) {
		opts.filter, err = regexp.Compile(s)
		return err
	})
	flag.BoolVar(&opts.oursOnly, "ours", false, "time only tensorbuf")
	flag.StringVar(&opts.chart, "chart", "", "draw one suite as an SVG bar chart in this `file`")
	perplexity := flag.Bool("perplexity", false, "time nothing, and print SmolLM2's size and perplexity in each layout")
	flag.Usage = usage
	flag.Parse()
	var err error
	if *perplexity {
		err = printPerplexities()
	} else {
		err = run(flag.Args(), opts)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: bench [flags] [suite ...]\n\nFlags:")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nSuites (all of them, if none is named):")
	for _, s := range suites {
		fmt.Fprintf(os.Stderr, "  %-9s %s\n", s.name, s.about)
	}
}

func run(names []string, opts options) error {
	chosen, err := chooseSuites(names, opts.filter)
	if err != nil {
		return err
	}
	if opts.chart != "" && (len(chosen) != 1 || opts.oursOnly) {
		return errors.New("-chart needs exactly one suite, and its peers")
	}
	pythons := workers{}
	defer pythons.stop()
	for _, s := range chosen {
		if s.envHolds() {
			err = s.run(pythons, opts)
		} else {
			err = s.runInChild(opts)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// chooseSuites returns those of the named suites that have a matching case.
func chooseSuites(names []string, filter *regexp.Regexp) ([]suite, error) {
	var chosen []suite
	for _, name := range names {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no suite is called %q (flags go first; -h lists the suites)", name)
		}
		chosen = append(chosen, suites[i])
	}
	if len(names) == 0 {
		chosen = slices.Clone(suites)
	}
	chosen = slices.DeleteFunc(chosen, func(s suite) bool { return len(s.matching(filter)) == 0 })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no case matches %q", filter)
	}
	return chosen, nil
}

func (s suite) matching(filter *regexp.Regexp) []raceCase {
	return slices.DeleteFunc(s.cases(), func(c raceCase) bool { return !filter.MatchString(c.name) })
}

func (s suite) envHolds() bool {
	return !slices.ContainsFunc(s.env, func(setting string) bool {
		key, value, _ := strings.Cut(setting, "=")
		return os.Getenv(key) != value
	})
}

// runInChild starts the command anew, since CPU features are read only at start-up.
func (s suite) runInChild(opts options) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "-run="+opts.filter.String(), fmt.Sprint("-ours=", opts.oursOnly), "-chart="+opts.chart, s.name)
	cmd.Env = append(os.Environ(), s.env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func (s suite) run(pythons workers, opts options) error {
	if s.tier != "" && kernels.Tier() != s.tier {
		fmt.Printf("### %s\n\nSkipped: it needs the %s tier, and this is %s.\n\n", s.name, s.tier, kernels.Tier())
		return nil
	}
	rep := report{name: s.name, about: s.about, tier: kernels.Tier()}
	for _, c := range s.matching(opts.filter) {
		r, err := c.race(pythons, opts.oursOnly)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		rep.results = append(rep.results, r)
	}
	if !s.keepOrder {
		rep.sortWorstFirst()
	}
	fmt.Println(rep.markdown())
	if opts.chart == "" {
		return nil
	}
	return os.WriteFile(opts.chart, []byte(rep.svg()), 0o644)
}
