package audit

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"slices"
)

// FleetReport is the result of verifying every log of a fleet.
type FleetReport struct {
	// Problems are those of the fleet as a whole.
	Problems []Problem   `json:"problems"`
	Logs     []LogReport `json:"logs"`
}

// LogReport is about a log's copy in the depot, or with Folder about this host's original.
type LogReport struct {
	Name   string `json:"name"`
	Folder string `json:"folder,omitempty"`
	*Report
}

// Verify checks each log in the depot, and this host's folder. Without
// options.Keys it trusts hostKeys for this host's log, and for each other the
// keys that were shipped with it.
func (f *Fleet) Verify(ctx context.Context, options VerifyOptions, hostKeys []ed25519.PublicKey) (*FleetReport, error) {
	names, err := f.depot.Logs(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDepot, err)
	}
	v := fleetVerification{options: options, report: FleetReport{Problems: []Problem{}, Logs: []LogReport{}}}
	ownName, present := f.ownName()
	for _, name := range names {
		log, keys := shippedLog{f.depot, name}, hostKeys
		if name != ownName || len(keys) == 0 {
			if keys, err = log.keys(); err != nil {
				return nil, err
			}
		}
		if err := v.verify(ctx, LogReport{Name: name}, log, keys); err != nil {
			return nil, err
		}
	}
	for _, head := range options.Heads {
		if !slices.Contains(v.placed, head) {
			v.problem(head.ID.String(), "no log of the fleet has the segment of this head: it was cut off, or its log was removed")
		}
	}
	if ownName != "" && !slices.Contains(names, ownName) {
		v.problem(ownName, "the fleet lacks this host's log: it was removed, or has not arrived yet")
	} else if len(names) == 0 && !present {
		v.problem(".", "the fleet has no log: they were removed, or no node has run yet")
	}
	if present {
		err = v.verify(ctx, LogReport{Name: ownName, Folder: fmt.Sprint(f.own.dir)}, f.own.dir, hostKeys)
	}
	return &v.report, err
}

type fleetVerification struct {
	options VerifyOptions
	report  FleetReport
	// placed are the heads whose log was found.
	placed []Head
}

func (v *fleetVerification) problem(file, message string) {
	v.report.Problems = append(v.report.Problems, Problem{File: file, Message: message})
}

func (v *fleetVerification) verify(ctx context.Context, result LogReport, log store, defaultKeys []ed25519.PublicKey) error {
	segments, _, err := log.segments()
	if err != nil {
		return err
	}
	options := v.options
	if len(options.Keys) == 0 {
		options.Keys = defaultKeys
	}
	if len(options.Keys) == 0 {
		v.problem(fmt.Sprint(log), "the log's public keys are missing: give them with --public-key")
		return nil
	}
	options.Heads = slices.DeleteFunc(slices.Clone(options.Heads), func(h Head) bool {
		// For a head from before its first segment, the log must show that retention deleted it.
		return !slices.Contains(segments, h.ID.segment) && (len(segments) == 0 || !h.ID.segment.precedes(segments[0]))
	})
	if result.Report, err = (&Reader{dir: log}).Verify(ctx, options); err == nil {
		v.report.Logs, v.placed = append(v.report.Logs, result), append(v.placed, options.Heads...)
	}
	return err
}
