package webui

import (
	"errors"

	"github.com/gofiber/fiber/v2"

	"tacho/internal/person"
	"tacho/store/record"
)

// filtered is [Server.visit] for a route that applies the filter.
func (s *Server) filtered(handle func(*visit) error) fiber.Handler {
	return s.visit(func(v *visit) error {
		if err := s.findUser(v); err != nil {
			return err
		}
		return handle(v)
	})
}

// findUser puts the hash of the filter's user in place of the name or id that was typed, if
// that is what is stored. The page's links then carry the hash, which needs no second look.
func (s *Server) findUser(v *visit) error {
	typed := v.query.Get("user")
	if _, hashed := record.UserHash(typed); hashed || typed == "" {
		return nil
	}
	err := s.searching(v.ctx, func(source Source) error {
		stored, err := person.Stored(v.ctx, source, v.span, typed)
		v.query.Set("user", stored)
		return err
	})
	if errors.Is(err, person.ErrSeveralHashes) {
		return badRequest("%v", err)
	}
	return err
}
