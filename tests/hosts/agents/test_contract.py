from tests.hosts.contract import ModelHostContract


class TestRealAgents(ModelHostContract):
    pass
