"""For the tests of programs and providers that build on tmuxguard."""
