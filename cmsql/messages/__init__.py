"""The messages that both engines give. Each constant is also the SQL macro `_cm_say_<name>`."""
