"""Line charts over time, as `slack.chart` posts them. Only the process that draws one imports matplotlib."""
