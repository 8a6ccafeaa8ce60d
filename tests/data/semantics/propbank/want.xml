<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="want">
    <roleset id="want.01" name="have a wish">
      <aliases>
        <alias pos="v">want</alias>
      </aliases>
      <roles>
        <role descr="who has the wish" f="PAG" n="0">
          <rolelinks>
            <rolelink class="wishing-905" resource="VerbNet" version="verbnet3.3">pivot</rolelink>
            <rolelink class="wishing-905" resource="VerbNet" version="verbnet3.4">pivot</rolelink>
          </rolelinks>
        </role>
        <role descr="the wish" f="PPT" n="1">
          <rolelinks>
            <rolelink class="wishing-905" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="wishing-905" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="wishing-905" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="wishing-905" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
