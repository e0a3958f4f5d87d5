"""A Griffe extension for api.md: `*_` exists only to explain a mistake, so signatures leave it out."""

import griffe


class HideUnusedParameter(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if "_" in func.parameters:
            del func.parameters["_"]
