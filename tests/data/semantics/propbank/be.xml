<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="be">
    <roleset id="be.01" name="have a property">
      <aliases>
        <alias pos="v">be</alias>
      </aliases>
      <roles>
        <role descr="what has it" f="PPT" n="1">
          <rolelinks>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="the property" f="PRD" n="2">
          <rolelinks>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.3">attribute</rolelink>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.4">attribute</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="seeming-906" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="seeming-906" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
    <roleset id="be.02" name="be present">
      <aliases>
        <alias pos="v">be</alias>
      </aliases>
      <roles>
        <role descr="what is present" f="PPT" n="1">
          <rolelinks/>
        </role>
      </roles>
    </roleset>
  </predicate>
</frameset>
