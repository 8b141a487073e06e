"""Each figure turns a view into a scene. None of them knows how a scene is painted."""
