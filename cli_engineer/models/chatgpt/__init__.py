"""Sign in with ChatGPT, by which OpenAI lets an open-source tool spend its user's plan."""
