package main

import (
	"errors"
	"fmt"

	"tacho/cmd/internal/service"
	"tacho/internal/question"
	"tacho/store/postgres"
)

// The exit statuses, besides 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitTripped = 3
)

// An exitError chooses the exit status.
type exitError struct {
	status int
	error
}

func usageError(err error) error { return exitError{status: exitUsage, error: err} }

func usagef(format string, args ...any) error { return usageError(fmt.Errorf(format, args...)) }

// withExitStatus gives a command's error its status, unless it has one.
func withExitStatus(err error) error {
	_, chosen := errors.AsType[exitError](err)
	switch {
	case err == nil, chosen:
		return err
	case errors.Is(err, service.ErrSettings), errors.Is(err, postgres.ErrURL):
		return usageError(err)
	}
	return exitError{status: exitFailed, error: err}
}

// asUsageError blames the flags, where the question is at fault.
func asUsageError(err error) error {
	if _, refused := errors.AsType[question.Refusal](err); refused {
		return usageError(err)
	}
	return err
}
