"""The mock survey behind the demo and the tests."""
