"""Spell checking against a Hunspell dictionary and the glossary."""
