<View className="jk-page">
  <Style>{% include "embedded/text.css" %}{% include "page.css" %}</Style>
  <View className="jk-reading">
    {% block reading %}{% endblock %}
    <Collapse bordered="true">
      <Panel value="Raw text">
        <View className="jk-raw"><Text name="raw" value="$raw" selectionEnabled="false"/></View>
      </Panel>
      <Panel value="Guide and worked examples">
        {% set guide %}{% include "guide.html" %}{% endset %}
        <HyperText name="guide" inline="true" selectionEnabled="false" value="{{ guide | static }}"/>
      </Panel>
    </Collapse>
  </View>
  <View className="jk-deciding">
    {% set question %}<div class="jk-ask">{{ rubric.question | rendered }}</div>{% endset %}
    <HyperText name="ask" inline="true" selectionEnabled="false" value="{{ question | static }}"/>
    <Choices name="label" toName="output" choice="single-radio" required="true"
             requiredMessage="Choose {{ levels }} or cannot tell.">
      {% for choice, title in choices.items() %}
      {% set text %}{% if choice in rubric.levels %}<b>{{ title }}.</b> {{ rubric.levels[choice] }}{% else %}{{ title }}{% endif %}{% endset %}
      <Choice value="{{ choice }}" html="{{ text | static }}"{% if choice in hotkeys %} hotkey="{{ hotkeys[choice] }}"{% endif %}/>
      {% endfor %}
    </Choices>
    {% if rubric.failures %}
    <View className="jk-failures">
      <Choices name="failure" toName="output" choice="single-radio" required="true"
               requiredMessage="Choose the kind of failure."
               visibleWhen="choice-selected" whenTagName="label" whenChoiceValue="{{ scale.worst.name }}">
        {% for name, meaning in rubric.failures.items() %}
        {% set text %}<b>{{ name | replace("_", " ") | capitalize }}.</b> {{ meaning }}{% endset %}
        <Choice value="{{ name }}" html="{{ text | static }}"{% if name in keys %} hotkey="{{ keys[name] }}"{% endif %}/>
        {% endfor %}
      </Choices>
    </View>
    {% endif %}
    <TextArea name="note" toName="output" rows="2" maxSubmissions="1" editable="true"
              showSubmitButton="false" placeholder="Note (optional)"/>
    {% set criterion %}<div class="jk-hint"><p>Ctrl+Enter submits. After a note, press Tab first.</p><div class="jk-text">{{ rubric.criterion | rendered }}</div></div>{% endset %}
    <HyperText name="criterion" inline="true" selectionEnabled="false" value="{{ criterion | static }}"/>
  </View>
</View>
