{% extends "page.xml" %}
{% block reading %}
    <View className="jk-beside">
      <HyperText name="given" value="$given" inline="true" selectionEnabled="false"/>
      <View className="jk-staying">
        <HyperText name="output" value="$output" inline="true" selectionEnabled="false"/>
      </View>
    </View>
{% endblock %}
