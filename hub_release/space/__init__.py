"""The leaderboard and demo, as a Gradio app and as a static page."""
