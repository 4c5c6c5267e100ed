package onnxruntime

import "fmt"

// Metadata is what a model says about itself.
type Metadata struct {
	Producer, Domain, Description string
	GraphName, GraphDescription   string
	Version                       int64
	// Custom has the model's metadata_props, where exporters put such things as the names of classes.
	Custom map[string]string
}

// Metadata returns the model's metadata.
func (s *Session) Metadata() (m Metadata, err error) {
	err = s.use(func(c *caller) error {
		handle, err := c.get(getMetadata, s.handle)
		if err != nil {
			return err
		}
		defer c.call(releaseMetadata, handle)
		for get, field := range map[function]*string{
			getProducerName: &m.Producer, getDomain: &m.Domain, getDescription: &m.Description,
			getGraphName: &m.GraphName, getGraphDescription: &m.GraphDescription,
		} {
			if *field, err = c.getText(get, handle); err != nil {
				return err
			}
		}
		version, err := c.get(getModelVersion, handle)
		if err != nil {
			return err
		}
		m.Version = int64(version)
		m.Custom, err = c.customMetadata(handle)
		return err
	})
	return m, err
}

func (c *caller) customMetadata(handle uintptr) (map[string]string, error) {
	if err := c.try(getMetadataKeys, handle, c.allocator, c.result(0), c.result(1)); err != nil {
		return nil, err
	}
	list, count := c.results[0], int(c.results[1])
	defer c.free(list)
	custom := make(map[string]string, count)
	for _, key := range foreignSlice[uintptr](list, count) {
		custom[c.takeText(key)] = ""
	}
	for key := range custom {
		value, err := c.get(lookupMetadata, handle, c.allocator, c.text(key))
		if err != nil {
			return nil, err
		}
		custom[key] = c.takeText(value)
	}
	return custom, nil
}

// EndProfiling writes the profile that [WithProfiling] began, and returns the path of
// its file. That is empty if there was no profile. Call it while no run is in flight.
func (s *Session) EndProfiling() (path string, err error) {
	err = s.use(func(c *caller) (err error) {
		path, err = c.getText(endProfiling, s.handle)
		return err
	})
	return path, err
}

// use calls work while the session cannot close.
func (s *Session) use(work func(*caller) error) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	hold, err := s.life.Hold()
	if err != nil {
		return ErrClosed
	}
	defer hold.Release(&err)
	c := s.runtime.caller()
	defer c.done()
	if err := work(c); err != nil {
		return fmt.Errorf("%w: %w", ErrRun, err)
	}
	return nil
}
