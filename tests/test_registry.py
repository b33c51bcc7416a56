from stgnn.registry import Registry


def test_a_users_class_keeps_its_name_when_a_built_in_one_has_it_too():
    registry = Registry("block", {"sage": "builtins:int", "gin": "builtins:float"})
    registry.register("sage")(str)
    assert [(name, registry[name]) for name in registry] == [("sage", str), ("gin", float)]
