package flat

import "go.yaml.in/yaml/v4"

func (s *Simulator) fileSettings() []setting {
	settings := []setting{{key: "steps", value: countValue{&s.Steps, 0}}, {key: "params", value: paramsValue{&s.Params}, nullable: true}}
	for _, part := range s.parts() {
		settings = append(settings, setting{key: part.key, value: codeValue{part.code}, nullable: true})
	}
	return settings
}

// decodeSimulator returns the model with the simulator.
func decodeSimulator(model *Model, n *yaml.Node) (_ *Model, err error) {
	if !isMapping(n) {
		return nil, mismatch("simulator", n, "a mapping with steps, start and step")
	}
	var s Simulator
	t := typed{node: n}
	if t.entries, err = decodeMapping(n); err != nil {
		return nil, err
	}
	if err := t.entries.allow("simulator key", "steps", "params", "start", "observe", "step"); err != nil {
		return nil, err
	}
	if t.entries.get("steps") == nil {
		return nil, errorAt(n, "steps is missing; expected the length of an episode")
	}
	if err := t.decode("simulator", s.fileSettings()); err != nil {
		return nil, err
	}
	return model.withSimulator(s, t.locate)
}

func (s Simulator) encode() *yaml.Node {
	all := &yaml.Node{Kind: yaml.MappingNode}
	for _, setting := range s.fileSettings() {
		if code, ok := setting.value.(codeValue); !ok || *code.code != "" {
			put(all, setting.key, setting.value.encode())
		}
	}
	return all
}
